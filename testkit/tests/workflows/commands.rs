//! Commands, through the workflow that `init` writes.

use testkit::till::{INCORRECT, by_name, concludes, verdict, with};

use crate::stage::{LOCAL, Stage, field_is_gone, status};

const TEMPLATE: &str = include_str!("../../../verdict-gate/templates/workflow.yml");

#[test]
fn a_maintainer_asks_for_help_and_objects_and_then_accepts_with_a_short_sha() {
    let it = Stage::with(TEMPLATE);
    let pull = it.open("shop-rename-fields");
    it.model.push([field_is_gone(&pull.head(), LOCAL)]);
    it.on(&pull.event("opened")).exits(1);

    it.on(&pull.comment_event("maintainer", "/proofrun")).exits(1);
    assert!(pull.replies()[0].contains("`/proofrun verify [SHA] [TEXT]`"));
    assert_eq!((pull.reactions(), it.model.calls()), (vec!["confused".to_owned()], 1));

    let marker = it.world.path("expanded");
    let text = format!("also try 375px $(touch {}) ${{{{ github.token }}}}", marker.display());
    let upheld = verdict(INCORRECT, [by_name("a price has cents", "fail")]);
    it.model.push([concludes(&with(&upheld, "response", "The field is gone at any width."))]);
    it.on(&pull.comment_event("maintainer", &format!("/proofrun verify {text}"))).exits(1);
    assert!(it.model.saw(&text) && !marker.exists());
    let report = pull.report().body;
    for said in ["**maintainer** wrote: also try 375px", "**Response:** The field is gone at any"] {
        assert!(report.contains(said), "{report}");
    }
    assert_eq!(pull.reactions(), ["+1"]);

    let accept = format!("/proofrun accept {} The page is next", &pull.head()[..7]);
    it.on(&pull.comment_event("maintainer", &accept)).exits(0);
    assert_eq!((status(&pull).as_str(), pull.replies().len()), ("success", 1));
    assert_eq!(pull.reactions(), ["+1"]);
}
