// One pair of process listeners for all recorders, which avoids MaxListenersExceededWarning.

/** @typedef {{onBeforeExit: () => void, onExit: () => void}} ExitHooks */

/** @type {Set<ExitHooks>} The hooks of the recorders that have packets or problems to deliver. */
export const exitHooks = new Set();

process.on("beforeExit", () => [...exitHooks].forEach((hooks) => hooks.onBeforeExit()));
process.on("exit", () => [...exitHooks].forEach((hooks) => hooks.onExit()));
