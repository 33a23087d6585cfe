use serde_json::{Value, json};
use sexton_workflow::{Values, Workflow, validate};

fn values(value: Value) -> Values {
    serde_json::from_value(value).unwrap()
}

fn workflow() -> Workflow {
    let inputs = values(json!({
        "tickers": { "type": "array", "items": { "type": "string" } },
        "limit": { "type": "integer", "minimum": 1, "default": 10 },
        "zip": { "type": "string", "default": "" },
        "dry": { "type": "boolean", "default": false },
        "size": { "enum": ["1", "2"], "default": "1" },
    }));
    Workflow { inputs, ..Workflow::default() }
}

#[test]
fn defaults_fill_in_what_is_not_given() {
    let fitted = workflow().fit_inputs(&values(json!({ "tickers": ["NOK"], "dry": true })));
    let wanted = json!({ "tickers": ["NOK"], "limit": 10, "zip": "", "dry": true, "size": "1" });
    assert_eq!(fitted.unwrap(), values(wanted));
}

#[test]
fn inputs_that_do_not_fit_are_refused_with_their_paths() {
    for (given, wanted) in [
        (json!({}), "inputs.tickers: the input `tickers` has no default, so it needs a value"),
        (json!({ "tickers": ["NOK", 5] }), r#"inputs.tickers[1]: 5 is not of type "string""#),
        (json!({ "tickers": [], "limit": 0 }), "inputs.limit: 0 is less than the minimum of 1"),
        (
            json!({ "tickers": [], "limt": 1 }),
            "inputs.limt: the workflow has no input `limt`; did you mean `limit`?",
        ),
    ] {
        assert_eq!(workflow().fit_inputs(&values(given)).unwrap_err().to_string(), wanted);
    }
}

#[test]
fn command_line_text_takes_the_type_of_its_schema() {
    let pairs = ["tickers=NOK, 7203", "limit=5", "zip=00100", "dry=True", "size=2"];
    let wanted =
        json!({ "tickers": ["NOK", "7203"], "limit": 5, "zip": "00100", "dry": true, "size": "2" });
    assert_eq!(sexton_workflow::parse_inputs(&workflow().inputs, &pairs).unwrap(), values(wanted));
    let list = sexton_workflow::parse_inputs(&workflow().inputs, &[r#"tickers=["a,b"]"#]).unwrap();
    assert_eq!(list["tickers"], json!(["a,b"]));
    assert!(sexton_workflow::parse_inputs(&workflow().inputs, &["limit"]).is_err());
    assert!(sexton_workflow::parse_inputs(&workflow().inputs, &["limit=1", "limit=2"]).is_err());
}

#[test]
fn a_schema_cannot_refer_to_another_document() {
    let problems = validate(&json!({ "$ref": "other.json" }), &json!(1)).unwrap_err();
    assert_eq!(problems[0].code, "invalid_schema");
    let local = json!({ "$ref": "#/$defs/n", "$defs": { "n": { "type": "number" } } });
    assert_eq!(validate(&local, &json!(1)), Ok(()));
    assert!(validate(&local, &json!("1")).is_err());
}

#[test]
fn a_chain_of_references_is_bounded() {
    let chain = |length: usize| {
        let link = |n| (format!("d{n}"), json!({ "$ref": format!("#/$defs/d{}", n + 1) }));
        let last = (format!("d{length}"), json!({ "type": "integer" }));
        let links: Values = (0..length).map(link).chain([last]).collect();
        validate(&json!({ "$ref": "#/$defs/d0", "$defs": links }), &json!("x")).unwrap_err()
    };
    assert_eq!(chain(120)[0].code, "invalid_input");
    assert_eq!(chain(130)[0].code, "invalid_schema");
    let tree = json!({ "type": "array", "items": { "$ref": "#" } });
    assert!(validate(&tree, &json!([[[]]])).is_ok() && validate(&tree, &json!([[1]])).is_err());
}
