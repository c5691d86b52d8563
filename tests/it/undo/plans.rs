//! `--plan-out` and `--plan`.

use super::{EDIT, Site};

#[test]
fn a_plan_is_applied_only_where_it_still_holds() {
    let site = Site::new(&["a", "b", "c", "late"]);
    let plan = site.files.text_path("plan.json");
    site.states(&format!("{EDIT}told: {{cmd.run: [name: 'touch DIR/told', onchanges: [edit]]}}"));
    let before = site.tree("a");
    let summary = site.apply("?", &["--plan-out", &plan, "--out=markdown"]).run().success();
    summary
        .stdout_has("| Hosts | To change | Changed | Failed |")
        .stdout_has("| `a` | 3 | 0 | 0 |")
        .stdout_has("```diff");
    assert_eq!(site.tree("a"), before);

    site.files.write("hosts/b/old", "drifted\n");
    let drifted = site.tree("b");
    let output = site.apply("*", &["--plan", &plan]).run().exits(20).lacks("__plan__");
    output.stdout_has("Not as planned: file.managed 'edit'").stdout_has("not in the plan");
    assert_eq!(site.tree("b"), drifted);
    assert_eq!(
        ["a", "b", "c", "late"].map(|id| site.files.path(&format!("hosts/{id}/told")).exists()),
        [true, false, true, false]
    );

    site.files.write("hosts/b/old", "one\ntwo\n");
    site.files.ssh(&["--plan", &plan]).run().success();
    assert!(site.files.path("hosts/b/told").exists());
    site.files.write("plan.json", "{}");
    site.files.ssh(&["--plan", &plan]).run().exits(64).stderr_has("is not a plan of version 1");
}

#[test]
fn what_a_report_hides_is_part_of_the_plan() {
    let site = Site::new(&["a"]);
    let plan = site.files.text_path("plan.json");
    site.states(
        "key: {file.managed: [name: 'DIR/key', source: salt://key, template: jinja, mode: '600', show_changes: false]}
run: {cmd.script: [source: salt://script]}
'DIR/junk': file.absent",
    );
    site.files.write("srv/pillar/top.sls", "base: {'*': [p]}");
    let reviewed =
        [("pillar/p.sls", "password: planted-one"), ("salt/key", "{{ pillar.password }}"), ("salt/script", "true")];
    let write = |(path, text): (&str, &str)| drop(site.files.write(&format!("srv/{path}"), text));
    reviewed.into_iter().for_each(write);
    site.files.write("hosts/a/junk/known", "");
    site.apply("a", &["--plan-out", &plan]).run().success();
    let added = site.files.write("hosts/a/junk/added", "");
    site.apply("a", &["--plan", &plan]).run().exits(20).stdout_has("Not as planned: file.absent");
    std::fs::remove_file(added).unwrap();
    assert!(!site.files.read("plan.json").contains("planted"));
    for change in [("pillar/p.sls", "password: planted-two"), ("salt/script", "false")] {
        write(change);
        site.apply("a", &["--plan", &plan]).run().exits(20).stdout_has("no longer holds");
        reviewed.into_iter().for_each(write);
    }
    site.apply("a", &["--plan", &plan]).run().success();
    assert_eq!(site.files.read("hosts/a/key"), "planted-one");
}
