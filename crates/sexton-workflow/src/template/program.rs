//! A compiled template or expression, and what it reads.

use std::collections::HashSet;

use minijinja::machinery::{
    CodeGenerator, Instruction, Instructions, Token, parse, parse_expr, tokenize,
};
use minijinja::{Error, ErrorKind};

use super::engine::{DEFINED, ENGINE, failure};

/// The limit on tokens in one expression, and in all `{% %}` tags together. It protects the stack:
/// the engine recurses for each operator in a chain, and for each level by which tags nest a value.
const MAX_TOKENS: usize = 500;

pub struct Program<'t> {
    pub(super) instructions: Instructions<'t>,
}

/// A name from outside a template, and the keys that follow it: `steps`, then `load`, `output`.
#[derive(Debug, PartialEq)]
pub struct Reference {
    pub root: String,
    pub keys: Vec<String>,
}

impl<'t> Program<'t> {
    pub fn template(source: &'t str) -> Result<Self, Error> {
        check_token_limit(source, false)?;
        let mut generator = CodeGenerator::new("", source);
        generator.compile_stmt(&parse(source, "", ENGINE.syntax().clone())?);
        Self::new(generator)
    }

    /// Compiles one expression, with or without braces around it.
    pub fn expression(source: &'t str) -> Result<Self, Error> {
        let source = sole_expression(source).unwrap_or(source);
        check_token_limit(source, true)?;
        let mut generator = CodeGenerator::new("", source);
        let expression = parse_expr(source).map_err(|error| {
            if source.contains("{{") {
                failure("write one expression, with braces around all of it or none of it")
            } else {
                error
            }
        })?;
        generator.compile_expr(&expression);
        generator.add(Instruction::CallFunction(DEFINED, Some(1)));
        Self::new(generator)
    }

    /// Finishes compiling, and replaces comparison operators with the functions of
    /// `add_comparisons`.
    fn new(generator: CodeGenerator<'t>) -> Result<Self, Error> {
        let (mut instructions, _) = generator.finish();
        for index in 0.. {
            let Some(instruction) = instructions.get_mut(index) else { break };
            let operator = match instruction {
                Instruction::Eq => "==",
                Instruction::Ne => "!=",
                Instruction::Lt => "<",
                Instruction::Lte => "<=",
                Instruction::Gt => ">",
                Instruction::Gte => ">=",
                Instruction::CompareAndPreserve(_) => {
                    return Err(failure("write `a < b < c` as `a < b and b < c`"));
                }
                _ => continue,
            };
            *instruction = Instruction::CallFunction(operator, Some(2));
        }
        Ok(Self { instructions })
    }

    fn from(&self, start: u32) -> impl Iterator<Item = &Instruction<'t>> {
        (start..).map_while(|index| self.instructions.get(index))
    }

    /// Lists every use of a name that neither the template nor the engine defines.
    pub fn references(&self) -> Vec<Reference> {
        let mut own = HashSet::from(["loop"]);
        let mut references = Vec::new();
        for (index, instruction) in (0..).zip(self.from(0)) {
            match *instruction {
                Instruction::StoreLocal(name) => drop(own.insert(name)),
                Instruction::Lookup(name) | Instruction::CallFunction(name, _)
                    if !own.contains(name) && ENGINE.globals().all(|(known, _)| known != name) =>
                {
                    references
                        .push(Reference { root: name.to_owned(), keys: self.keys(index + 1) });
                }
                _ => {}
            }
        }
        references
    }

    fn keys(&self, start: u32) -> Vec<String> {
        let mut keys = Vec::new();
        let mut following = self.from(start);
        loop {
            match following.next() {
                Some(Instruction::GetAttr(key)) => keys.push((*key).to_owned()),
                Some(Instruction::LoadConst(key))
                    if matches!(following.next(), Some(Instruction::GetItem)) =>
                {
                    keys.push(key.to_string());
                }
                _ => return keys,
            }
        }
    }

    /// Returns the first unknown filter or test, as `("filter", name)` or `("test", name)`.
    pub fn unknown_function(&self) -> Option<(&'static str, &'t str)> {
        let mut state = ENGINE.empty_state();
        self.from(0)
            .filter_map(|instruction| match *instruction {
                Instruction::ApplyFilter(name, ..) => Some(("filter", name)),
                Instruction::PerformTest(name, ..) => Some(("test", name)),
                _ => None,
            })
            .find(|&(kind, name)| matches!(state.perform_test(kind, &[name.into()]), Ok(false)))
    }
}

/// Returns the expression inside a template that is a single `{{ }}` and nothing else.
pub(super) fn sole_expression(template: &str) -> Option<&str> {
    let template = template.trim();
    if !template.starts_with("{{") || !template.ends_with("}}") {
        return None;
    }
    let mut tokens = tokenize(template, false, ENGINE.syntax().clone()).map_while(Result::ok);
    let (_, open) = tokens.next()?;
    let (_, close) = tokens.find(|(token, _)| matches!(token, Token::VariableEnd))?;
    let inside = open.end_offset as usize..close.start_offset as usize;
    tokens.next().is_none().then(|| template.get(inside))?
}

fn check_token_limit(source: &str, is_expression: bool) -> Result<(), Error> {
    if source.len() <= MAX_TOKENS {
        return Ok(());
    }
    let (mut in_braces, mut in_tags, mut is_tag) = (0, 0, false);
    for token in tokenize(source, is_expression, ENGINE.syntax().clone()) {
        match token?.0 {
            Token::BlockStart => (in_braces, is_tag) = (0, true),
            Token::VariableStart => (in_braces, is_tag) = (0, false),
            Token::BlockEnd | Token::VariableEnd | Token::TemplateData(_) => {}
            _ => (in_braces, in_tags) = (in_braces + 1, in_tags + usize::from(is_tag)),
        }
        if in_braces.max(in_tags) > MAX_TOKENS {
            let message = format!(
                "an expression may have {MAX_TOKENS} parts, and so may all `{{% %}}` tags together"
            );
            return Err(Error::new(ErrorKind::SyntaxError, message));
        }
    }
    Ok(())
}
