NOT_SET = object()
