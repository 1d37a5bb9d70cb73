// Serializes any value as one line of NDJSON, or returns an error.

const MAX_PACKET_BYTES = 4 * 1024 * 1024;
// JSON.stringify escapes a surrogate only if it is unpaired. The first alternative consumes an
// escaped backslash, so that it is not read as the start of an escape.
const BACKSLASH_OR_LONE_SURROGATE = /\\\\|\\ud[89a-f][0-9a-f]{2}/g;

/**
 * Never throws. `line` is a copy outside the V8 heap, with U+FFFD for each lone surrogate.
 * @param {unknown} packet
 * @returns {{line: Buffer, key?: string} | {error: string, key?: string}}
 */
export function encodePacket(packet) {
    let key;
    try {
        const keyField = Object(packet).key;
        key = typeof keyField === "string" ? keyField : undefined;
        const text = serializeJson(packet);
        if (!text?.startsWith("{")) {
            return { key, error: "a packet must be an object" };
        }
        const wellFormedText = text.replace(BACKSLASH_OR_LONE_SURROGATE,
            (escape) => escape === "\\\\" ? escape : "\uFFFD");
        const line = Buffer.from(`${wellFormedText}\n`);
        return line.length - 1 > MAX_PACKET_BYTES
            ? { key, error: "the packet is larger than 4 MiB" }
            : { key, line };
    } catch (thrown) {
        return { key, error: `the packet cannot be written as JSON: ${formatError(thrown)}` };
    }
}

/**
 * Serializes a BigInt as a decimal string, which intake accepts for ids and numbers. The replacer
 * is slow, so it is used only after a failure.
 * @param {unknown} packet
 * @returns {string | undefined}
 */
function serializeJson(packet) {
    try {
        return JSON.stringify(packet);
    } catch {
        return JSON.stringify(packet, (_, value) => typeof value === "bigint" ? `${value}` : value);
    }
}

/**
 * A getter can throw any value, including one whose conversion to a string throws.
 * @param {unknown} thrown
 * @returns {string}
 */
function formatError(thrown) {
    try {
        return String(thrown);
    } catch {
        return "an unprintable error";
    }
}
