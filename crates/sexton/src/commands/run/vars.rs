//! Where `sexton run` gets `vars` from.

use std::sync::Arc;

use anyhow::Result;
use sexton_server::ProjectVariables;
use sexton_workflow::{Named, Variables};

use crate::calendar_args::CalendarArgs;

#[derive(clap::Args)]
pub struct VarArgs {
    /// A value for `vars.NAME`. With --server, the others come from the server.
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = pair)]
    vars: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((Named::Variable.check(name).map_err(|problem| problem.message)?, value.into()))
}

impl VarArgs {
    pub fn load(self, project: &str, remote: &CalendarArgs) -> Result<Variables> {
        let mut variables = match remote.from_server {
            true => {
                ProjectVariables::new(remote.server.connect()?.get(&["vars"]).all()?).of(project)
            }
            false => Variables::default(),
        };
        let given = self.vars.into_iter().map(|(name, value)| (name, value.into()));
        Arc::make_mut(&mut variables).extend(given);
        Ok(variables)
    }
}
