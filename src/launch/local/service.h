#pragma once

namespace trainmark {

/// Serves the local launcher on descriptor 3 until that closes. The requests are
///
///     {"op": "describe", "python", "fresh", "models"}  answered by {"events"} or {"error", "hint"}
///     {"op": "run", "folder", "job", "echo"}           answered by Events, the last one `ended`
///
/// One agent serves them all, so that the import behind `describe` is the only one.
void serve_launcher();

}  // namespace trainmark
