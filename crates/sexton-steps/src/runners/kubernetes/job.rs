//! The Job of a step. It holds nothing of the command, which arrives later, through `exec`.

use serde_json::{Map, Value, json};

use super::{CONTAINER, LABEL, OWNER_LABEL};
use crate::runners::Spec;
use crate::runners::place::keeper_command;

pub fn job(spec: &Spec, owner: &str, pod: Option<&Map<String, Value>>) -> Value {
    let mut resources = Map::new();
    resources.extend(spec.cpu.map(|cpu| ("cpu".into(), format!("{cpu}m").into())));
    resources.extend(spec.memory.map(|bytes| ("memory".into(), bytes.to_string().into())));
    // Kubernetes expands `$(NAME)` in a command, and reads `$$` as `$`.
    let command = keeper_command(spec.name, "pod").map(|word| word.replace('$', "$$"));
    let mut pod = Value::from(pod.cloned().unwrap_or_default());
    for container in pod.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten() {
        container.as_object_mut().map(|it| it.entry("name").or_insert(CONTAINER.into()));
    }
    let own = json!({
        "restartPolicy": "Never",
        "volumes": [{ "name": "sexton", "emptyDir": {} }],
        "containers": [{
            "name": CONTAINER,
            "image": spec.image,
            "command": command,
            "args": [],
            "resources": { "requests": resources, "limits": resources },
            "volumeMounts": [{ "name": "sexton", "mountPath": "/sexton" }],
        }],
    });
    let mut whole = json!({ "terminationGracePeriodSeconds": spec.grace.as_secs() + 2 });
    [pod, own].into_iter().for_each(|layer| merge(&mut whole, layer));
    let labels =
        json!({ "app.kubernetes.io/managed-by": "sexton", OWNER_LABEL: owner, LABEL: spec.name });
    let about = spec.labels.iter().map(|(key, value)| (format!("sexton/{key}"), json!(value)));
    let about = Map::from_iter(about);
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": spec.name, "labels": labels, "annotations": about },
        "spec": {
            "backoffLimit": 0,
            "template": { "metadata": { "labels": labels, "annotations": about }, "spec": whole },
        },
    })
}

/// Lays one spec over another. The entries of lists are matched by name, as Kubernetes does it.
fn merge(under: &mut Value, over: Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                merge(under.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(under), Value::Array(over)) if over.iter().any(Value::is_object) => {
            for entry in over {
                match under.iter_mut().find(|it| it["name"] == entry["name"]) {
                    Some(same) => merge(same, entry),
                    None => under.push(entry),
                }
            }
        }
        (under, over) => *under = over,
    }
}
