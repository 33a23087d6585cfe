mod artifacts;
mod commands;
#[cfg(target_os = "linux")]
mod confinement;
mod harness;
mod http;
mod kubeconfig;
mod llm;
mod llm_providers;
mod logs;
mod masking;
mod model_stand_in;
mod real_model;
mod replies;
mod scripts;
mod supervision;
