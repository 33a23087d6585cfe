//! Executes one step: a process, an HTTP request or a model call.
