//! The gateway of `sexton run`, on a loopback port of its own.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use sexton_core::{Input, Node, NodeId, Save, WorkflowId};
use sexton_steps::Providers;
use sexton_steps::gateway::{Backend, Gateway};
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedSender;

use super::drive::Event;

struct LocalBackend {
    providers: Arc<Providers>,
    events: UnboundedSender<Event>,
}

#[async_trait]
impl Backend for LocalBackend {
    fn report(&self, workflow: WorkflowId, report: Input) {
        // Sending fails only when the command is about to exit.
        let _ = self.events.send(Event::Report(workflow, report));
    }

    async fn providers(&self, _project: &str) -> Option<Arc<Providers>> {
        Some(self.providers.clone())
    }

    async fn nodes(&self) -> Option<Vec<NodeId>> {
        Some(vec![Node::UNLIMITED.id])
    }

    fn hold(&self) -> Option<Arc<()>> {
        // It ends only after its steps.
        Some(Arc::default())
    }
}

/// Starts a gateway if any step has `models`.
pub(super) async fn start(
    saves: &[Save],
    providers: &Arc<Providers>,
    events: &UnboundedSender<Event>,
) -> Result<Option<Arc<Gateway>>> {
    let mut steps = saves.iter().flat_map(|save| &save.workflow.steps);
    if steps.all(|step| step.action().models.is_empty()) {
        return Ok(None);
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
    let listener = listener.context("cannot listen for the steps' model calls")?;
    let gateway = Arc::new(Gateway::new(None, format!("http://{}", listener.local_addr()?)));
    let backend = LocalBackend { providers: providers.clone(), events: events.clone() };
    tokio::spawn(sexton_server::serve_gateway(listener, gateway.clone(), backend));
    Ok(Some(gateway))
}
