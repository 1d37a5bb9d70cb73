// A minimal game server, compiled against the installed package. It records the packets on its
// standard input. In the mode "wait" it prints the ids and the stats. In "return" and "exit" it
// ends without a flush, normally or by process.exit().
import { createInterface } from "node:readline";

import { createRecorder, type Packet } from "chronicles-client";

const [url, token, mode = "wait", exitTimeout] = process.argv.slice(2);
const recorder = createRecorder({ url, token, ...exitTimeout && { exitTimeout: +exitTimeout } });
const ids: Promise<string | null>[] = [];
for await (const line of createInterface(process.stdin)) {
    if (mode === "wait") {
        ids.push(recorder.recordAndWait(JSON.parse(line), 60_000));
    } else {
        recorder.record(JSON.parse(line));
    }
}
if (mode === "exit") {
    recorder.record(null as never);
    process.exit();
}
console.log(JSON.stringify({ ids: await Promise.all(ids), ...recorder.stats() }));

export const validPacket: Packet = {
    world: "ru", mode: "raid", started_at: new Date(), ended_at: 0, winner: null, revision: 1,
    fighters: [{ hero_id: 42n, deck: ["ward", 7], gear: [8n] }],
    details: { enemies: [{ slot: 1, boss: true }], turns: [{ turn: 1, damage: 5 }] },
};
// @ts-expect-error: the allow-list has no gold
export const invalidPacket: Packet = { ...validPacket, fighters: [{ gold: 5 }] };
