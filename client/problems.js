// Delivers problems to the `onProblem` listener, outside the game's call stack.
import { exitHooks } from "./exit_hooks.js";

/** @typedef {import("./types.js").Problem} Problem */

const WARNING_INTERVAL_MS = 60_000;

/**
 * @param {((problem: Problem) => unknown) | undefined} onProblem
 */
export function createReporter(onProblem) {
    /** @type {Problem[]} */
    const pendingProblems = [];
    /** @type {Map<string, number>} When the default listener last printed each kind. */
    const warnedAt = new Map();
    const hooks = { onBeforeExit() {}, onExit: deliverPending };

    /** @param {Problem} problem */
    function printWarning({ kind, message }) {
        if (performance.now() - (warnedAt.get(kind) ?? -Infinity) >= WARNING_INTERVAL_MS) {
            warnedAt.set(kind, performance.now());
            console.warn(`chronicles: ${kind}: ${message}`);
        }
    }

    /**
     * Calls the listener synchronously, and discards its exception or rejection.
     * @param {Problem} problem
     */
    function deliver(problem) {
        Promise.try(onProblem ?? printWarning, problem).catch(() => {});
    }

    function deliverPending() {
        exitHooks.delete(hooks);
        pendingProblems.splice(0).forEach(deliver);
    }

    return {
        /**
         * Delivers `problem` in a microtask, because the listener may call record().
         * @param {Problem} problem
         */
        report(problem) {
            if (pendingProblems.push(problem) === 1) {
                exitHooks.add(hooks);
                queueMicrotask(deliverPending);
            }
        },
        /**
         * Delivers `problems` synchronously, and regardless of WARNING_INTERVAL_MS.
         * @param {Problem[]} problems
         */
        reportAtExit(problems) {
            deliverPending();
            warnedAt.clear();
            problems.forEach(deliver);
        },
    };
}
