//! Puts serde's errors into words that need no knowledge of Rust.

/// Rewords a message such as `invalid type: string "a", expected i64 at line 1 column 9`.
pub(super) fn plain_words(message: &str) -> String {
    let mismatch = ["invalid type: ", "invalid value: "]
        .iter()
        .find_map(|start| message.strip_prefix(start)?.rsplit_once(", expected "));
    if let Some((found, expected)) = mismatch {
        let expected = without_position(expected);
        return format!("expected {}, not {}", expected_in_words(expected), found_in_words(found));
    }
    match without_position(message) {
        "invalid digit found in string" => "expected a whole number within its limits".into(),
        "number too large to fit in target type" => "the number is too large".into(),
        "number too small to fit in target type" => "the number is too small".into(),
        "invalid float literal" => "expected a number".into(),
        "provided string was not `true` or `false`" => "expected `true` or `false`".into(),
        text if text.starts_with("data did not match any variant") => {
            "it has none of the forms that this field takes".into()
        }
        text if text.starts_with("unknown variant ") => text.replacen("variant", "value", 1),
        text if text.starts_with("missing field ") || text.starts_with("unknown field ") => {
            text.into()
        }
        // A syntax error has no field, so its position is all that locates it.
        _ => message.into(),
    }
}

fn without_position(message: &str) -> &str {
    let is_position = |text: &str| text.split(" column ").all(|it| it.parse::<u64>().is_ok());
    message.rsplit_once(" at line ").filter(|it| is_position(it.1)).map_or(message, |it| it.0)
}

pub(super) fn expected_in_words(expected: &str) -> &str {
    match expected {
        "i64" | "isize" => "a whole number",
        "u64" | "usize" => "a whole number, 0 or more",
        "i32" => "a whole number from -2,147,483,648 to 2,147,483,647",
        "u32" => "a whole number from 0 to 4,294,967,295",
        "i16" => "a whole number from -32,768 to 32,767",
        "u16" => "a whole number from 0 to 65,535",
        "i8" => "a whole number from -128 to 127",
        "u8" => "a whole number from 0 to 255",
        "f32" | "f64" => "a number",
        "a boolean" => "`true` or `false`",
        "a string" | "variant identifier" | "string or map" => "text",
        "a sequence" => "a list",
        "a map" => "an object",
        _ if expected.starts_with("struct ") || expected.contains("tagged enum ") => "an object",
        _ if expected.starts_with("enum ") => "text",
        _ => expected,
    }
}

fn found_in_words(found: &str) -> String {
    match found {
        "sequence" => "a list".into(),
        "map" => "an object".into(),
        "unit value" => "null".into(),
        _ if found.starts_with("string ") => found.replacen("string", "the text", 1),
        _ => {
            let kinds = ["integer ", "floating point ", "boolean "];
            kinds.iter().find_map(|kind| found.strip_prefix(kind)).unwrap_or(found).into()
        }
    }
}
