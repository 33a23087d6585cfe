use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sexton_server::api::Role;
use sexton_server::api::access::{
    Grant, GrantRequest, Invitation, LinkRequest, NewPerson, OneTimeLink, Person, PersonChange,
    SignInMethod,
};
use sexton_workflow::{Grants, Rights};

use crate::client::{Client, ServerArgs};
use crate::confirm::Confirm;
use crate::local_time;
use crate::output::{self, Output};

/// List and invite people, change their roles, and let them back in.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton people
  sexton people invite ops@example.com --role editor
  sexton people role ops@example.com operator --project finance
  sexton people link ops@example.com
  sexton people disable ops@example.com")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List people, as the bare command does.
    List,
    /// Add a person, and print the link with which they choose a password.
    Invite {
        /// What they sign in with, such as an email address.
        name: String,
        #[command(flatten)]
        rights: RightsArgs,
    },
    /// Print a link with which a person chooses a new password.
    Link {
        /// Without one, the link sets up the first admin.
        name: Option<String>,
        /// Also clear their password and end their sessions now.
        #[arg(long, requires = "name")]
        reset: bool,
    },
    /// Change a person's role, for the installation or in some projects.
    Role {
        name: String,
        /// `none` takes it away.
        #[arg(value_parser = role(), ignore_case = true)]
        role: Role,
        /// Change only their role in this project. It can be repeated.
        #[arg(long)]
        project: Vec<String>,
    },
    /// Set the groups that a person is in, which an approval's `by` names as `group:NAME`.
    Groups {
        name: String,
        /// With none, they leave all their groups.
        #[arg(value_name = "GROUP", value_delimiter = ',')]
        groups: Vec<String>,
    },
    /// End a person's sessions, and keep them from signing in.
    Disable { name: String },
    /// Let a disabled person sign in again.
    Enable { name: String },
    /// Remove a person.
    Remove {
        name: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

pub fn role() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(["none", "viewer", "operator", "editor", "admin"])
        .try_map(|word| word.parse())
}

/// What a new person or token may do.
#[derive(clap::Args)]
pub struct RightsArgs {
    /// What they may do.
    #[arg(long, value_parser = role(), ignore_case = true, default_value = "viewer")]
    role: Role,
    /// Give the role only in this project. It can be repeated.
    #[arg(long)]
    project: Vec<String>,
}

impl From<RightsArgs> for Rights {
    fn from(RightsArgs { role, project }: RightsArgs) -> Self {
        let grants = Grants::from_iter(project.into_iter().map(|project| (project, role)));
        Self { role: if grants.is_empty() { role } else { Role::None }, grants }
    }
}

/// Gives a person, or `token:NAME`, a role in each of some projects.
pub fn grant(
    client: &Client,
    holder: &str,
    (role, projects): (Role, &[String]),
    output: Output,
) -> Result<()> {
    let set = |project: &String| {
        client.put(&["projects", project, "grants", holder]).json(&GrantRequest { role }).send()
    };
    let grants: Vec<Grant> = projects.iter().map(set).collect::<Result<_>>()?;
    let has = if role == Role::None { "no grant".into() } else { format!("the role {role}") };
    output.done(&grants, format!("{holder} has {has} in {}.", projects.join(", ")))
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let change = |name: &str, change: PersonChange| {
        let call = client.patch(&["people", &find(&client, name)?.id.to_string()]);
        let person: Person = call.json(&change).send()?;
        output.result(&person, || table(std::slice::from_ref(&person)))
    };
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let people: Vec<Person> = client.get(&["people"]).all()?;
            output.list(
                &people,
                "There is nobody yet; `sexton people link` sets up an admin.",
                table,
            )?;
        }
        Action::Invite { name, rights } => {
            let Rights { role, grants } = rights.into();
            let made: Invitation =
                client.post(&["people"]).json(&NewPerson { name, role, grants }).send()?;
            output.result(&made, || explained(&made.link, &made.person.name))?;
        }
        Action::Link { name: None, .. } => {
            let link: OneTimeLink = client.post(&["people", "setup-link"]).send()?;
            output.result(&link, || explained(&link, "the first admin"))?;
        }
        Action::Link { name: Some(name), reset } => {
            let person = find(&client, &name)?;
            let call = client.post(&["people", &person.id.to_string(), "link"]);
            let link: OneTimeLink = call.json(&LinkRequest { reset }).send()?;
            output.result(&link, || explained(&link, &person.name))?;
        }
        Action::Role { name, role, project } if !project.is_empty() => {
            grant(&client, &name, (role, &project), output)?
        }
        Action::Role { name, role, .. } => {
            change(&name, PersonChange { role: Some(role), ..Default::default() })?
        }
        Action::Groups { name, groups } => {
            change(&name, PersonChange { groups: Some(groups), ..Default::default() })?
        }
        Action::Disable { name } => {
            change(&name, PersonChange { disabled: Some(true), ..Default::default() })?
        }
        Action::Enable { name } => {
            change(&name, PersonChange { disabled: Some(false), ..Default::default() })?
        }
        Action::Remove { name, confirm } => {
            let person = find(&client, &name)?;
            confirm.ask(&format!("Remove {}?", person.name))?;
            client.delete(&["people", &person.id.to_string()]).done()?;
            if person.sign_in == SignInMethod::Oidc {
                output::note("They can sign in again for as long as `[oidc.roles]` lists them.");
            }
            output.done(&person, format!("Removed {}.", person.name))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn find(client: &Client, name: &str) -> Result<Person> {
    let found = client.get(&["people"]).query("name", name).all()?.pop();
    let found = found.filter(|_| !name.is_empty());
    found.with_context(|| format!("there is no person named `{name}`; see `sexton people`"))
}

/// Prints a note on what the link does, and returns the bare link for standard output.
fn explained(link: &OneTimeLink, whom: &str) -> String {
    let until = local_time::show(link.expires_at);
    output::note(&format!(
        "This link lets {whom} choose a password. It works once, until {until}."
    ));
    output::safe(&link.url).into()
}

fn table(people: &[Person]) -> String {
    let row = |person: &Person| {
        let sign_in = match person.sign_in {
            _ if person.disabled => "disabled",
            SignInMethod::Password => "password",
            SignInMethod::Oidc => "single sign-on",
            SignInMethod::Invited => "invited",
        };
        let seen = person.last_seen_at.map_or("never".into(), local_time::relative);
        let groups = sexton_net::shorten(&person.groups.join(", "), 60);
        let rights = Rights { role: person.role, grants: person.grants.clone() };
        [
            person.name.clone(),
            sexton_net::shorten(&rights.to_string(), 80),
            sign_in.into(),
            seen,
            groups,
        ]
    };
    output::table(&["NAME", "ROLE", "SIGN-IN", "LAST SEEN", "GROUPS"], people.iter().map(row))
}
