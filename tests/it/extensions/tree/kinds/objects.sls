#!pyobjects

folder = pillar("folder")

with File.directory(folder + "/objects"):
    File.managed(folder + "/objects/inner", contents=grains("rack"))
