"""One nose with no sockets: the pipeline, the stored model, labels and command handlers."""
