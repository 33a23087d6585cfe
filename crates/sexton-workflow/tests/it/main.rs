mod inputs;
mod templates;
