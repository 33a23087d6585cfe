mod commands;
mod harness;
mod http;
mod llm;
mod logs;
mod model_stand_in;
mod real_model;
mod supervision;
