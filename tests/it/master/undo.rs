//! Undoable runs on minions.

use super::outage::Top;
use super::*;

#[test]
fn minions_undo_and_a_salt_minion_refuses() {
    let top = Top::start(NATRON, "");
    let minions = [("a", NATRON), ("b", NATRON), ("salt", Master::V3008)]
        .map(|(id, kind)| Minion::start(id, kind, &top.master, ""));
    top.wait_for(&["a", "b", "salt"], || minions[2].log());
    let sls = "made: {file.managed: [name: '{{ grains.scratch }}/made', contents: x]}
last: test.{{ 'fail' if pillar.get('bad') == grains.id else 'succeed' }}_without_changes";
    top.master.files.write("srv/salt/a.sls", sls);
    let made = || minions.each_ref().map(|minion| minion.files.path("root/made").exists());
    let apply = |words: &[&str]| top.exec(&["-t30"]).args(words).args(["state.apply", "a", "queue=True"]);

    apply(&["--undoable", "*"]).run().exits(1).stdout_has("natron_undo");
    assert_eq!(made(), [true, true, false]);
    top.master.natron("undo", &["--minions", "?", "queue=True"]).run().success();
    assert_eq!(made(), [false; 3]);

    for bad in ["a", "b"] {
        apply(&["--undo-on-failure", "-b1", "?"]).arg(format!("pillar={{bad: {bad}}}")).run().exits(2);
        assert_eq!(made(), [false; 3]);
    }
    apply(&["--undo-on-failure", "-b1", "?"]).run().success();
    assert_eq!(made(), [true, true, false]);
}
