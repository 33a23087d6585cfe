//! The JSON Schema of workflow files, for editors.

use std::sync::LazyLock;

use serde_json::Value;

use crate::yaml;

/// Returns the schema, which lists each key in its usual spelling. It is only an aid for editors:
/// [`read`](crate::read()) decides what is valid.
pub fn json_schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        let read = yaml::read(include_str!("schema.yaml"), |root| Some(root.json()));
        let (mut schema, _) = read.expect("the schema is valid YAML");
        if let Value::Object(keys) = &mut schema {
            keys.retain(|key, _| !key.starts_with("x-"));
        }
        schema
    });
    &SCHEMA
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::read::keys::*;
    use crate::yaml::Node;

    #[test]
    fn the_schema_describes_exactly_the_keys_that_are_read() {
        let maps: [(&str, &[&[&str]]); 28] = [
            ("", &[WORKFLOW, CONCURRENCY, PROCESS, PLACEMENT]),
            ("step", &[ACTIONS, CONTROLS, STEP, FLOW, PROCESS, PLACEMENT]),
            ("wait", &[WAIT, PATIENCE]),
            ("approval", &[APPROVAL, PATIENCE]),
            ("approvers", &[APPROVERS]),
            ("child", &[CHILD]),
            ("dated_time", &[DATED_TIME]),
            ("deadline", &[DATED_TIME, DEADLINE]),
            ("probe", &[ACTIONS, STEP, PROCESS, PLACEMENT]),
            ("http", &[HTTP]),
            ("llm", &[LLM]),
            ("on", &[ON]),
            ("schedule", &[TRIGGER, TIMINGS, DAYS, SCHEDULE]),
            ("monitor", &[TRIGGER, TIMINGS, DAYS, SCHEDULE, MONITOR]),
            ("webhook", &[TRIGGER, WEBHOOK]),
            ("after", &[TRIGGER, AFTER]),
            ("hourly", &[HOURLY]),
            ("fiscal_year", &[FISCAL_YEAR]),
            ("market", &[MARKET]),
            ("calendar", &[CALENDAR]),
            ("policy", &[POLICY, CONCURRENCY]),
            ("trigger_policy", &[POLICY]),
            ("budget", &[Node::USAGE_KEYS]),
            ("run_window", &[WINDOW]),
            ("regular_hours", &[REGULAR_HOURS]),
            ("special_hours", &[SPECIAL_HOURS]),
            ("time", &[TIME]),
            ("date", &[DATE]),
        ];
        let definitions = json_schema()["definitions"].as_object().unwrap();
        assert_eq!(definitions.len(), maps.len() - 1);
        for (name, keys) in maps {
            let schema = if name.is_empty() { json_schema() } else { &definitions[name] };
            let properties = schema["properties"].as_object().unwrap();
            let described: BTreeSet<&str> = properties.keys().map(String::as_str).collect();
            assert_eq!(described, keys.concat().into_iter().collect(), "{name}");
            for (key, property) in properties {
                let text = property.get("description").or(property.get("$ref"));
                let text = text.and_then(Value::as_str).unwrap_or_default();
                assert!(text.ends_with('.') || text.starts_with('#'), "{name}.{key}: {text}");
            }
        }
    }

    #[test]
    fn the_schema_lists_exactly_the_options_that_are_read() {
        fn agree<T>(map: &str, key: &str, options: Options<T>) {
            let words: Value = options.iter().map(|(word, _)| *word).collect();
            assert_eq!(json_schema()["definitions"][map]["properties"][key]["enum"], words);
        }
        agree("policy", "missed", MISSED);
        agree("policy", "overlap", OVERLAP);
        agree("policy", "uncertain", UNCERTAIN);
        agree("policy", "backoff", BACKOFF);
        agree("webhook", "verify", VERIFY);
        agree("monitor", "fire", FIRE);
    }
}
