// Three of the routes as one would serve them in Node: Fastify, its rate limiter, an LRU of gzipped
// replies with one fill for each key, and node-postgres with prepared statements. It is frozen on
// release 0.1.0: it runs that release's queries on a database of its own, and has that release's
// cache of names, whose memory is not counted against it.
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";

import rateLimit from "@fastify/rate-limit";
import Fastify from "fastify";
import { LRUCache } from "lru-cache";
import pg from "pg";

import { Directory } from "./directory.js";
import { arrayTypes, ways } from "./records.js";
import { replyWriters, serialize } from "./replies.js";

const GZIP_LEVEL = 1; // as in the release
const DATABASE_CONNECTIONS = 8; // the default of serve
const PAGE_SIZE = 50;

const [port, databaseUrl, wayName, ...numbers] = process.argv.slice(2);
const [cacheSeconds, cacheMegabytes, requestsAMinute] = numbers.map(Number);
const way = ways[wayName];
const writers = replyWriters(way);

/** @typedef {{body: Buffer, etag: string, expires: number}} Entry */
/** @type {LRUCache<string, Entry>} */
const cache = new LRUCache({
  maxSize: cacheMegabytes * 2 ** 20,
  sizeCalculation: (entry, key) => entry.body.length + key.length,
  ttl: cacheSeconds * 1000,
});
/** @type {Map<string, Promise<Entry>>} */
const fills = new Map();
let misses = 0;

const pool = new pg.Pool({
  connectionString: databaseUrl,
  max: DATABASE_CONNECTIONS,
  idleTimeoutMillis: 0,
  types: { getTypeParser: () => way.parse },
});

const catalogue = await pool.query({
  text: "SELECT oid FROM pg_type WHERE typelem > 0", types: { getTypeParser: () => Number },
});
catalogue.rows.forEach(({ oid }) => arrayTypes.add(oid));

/** @param {string} name @param {unknown[]} values */
async function call(name, values) {
  const text = `SELECT ${way.wrapper}(api.${name}(${values.map((_, i) => `$${i + 1}`)}))`;
  const { rows } = await pool.query({ name, text, values, rowMode: "array" });
  return way.fields(rows[0][0]);
}

const directory = new Directory(way.fields, call);

/** @param {string} key @param {string} name @param {unknown[]} values @returns {Promise<Entry>} */
async function fill(key, name, values) {
  try {
    const record = await call(name, values);
    if (typeof record[0] === "number") {
      throw Object.assign(new Error(record[1]), { statusCode: record[0] });
    }
    const parts = await directory.consult(record[0], (inquiry) =>
      writers[name](inquiry, record, PAGE_SIZE));
    // On one core, the thread pool of the asynchronous form only adds work. The copy lets go of
    // zlib's much larger buffer.
    const body = Buffer.from(gzipSync(serialize(...parts), { level: GZIP_LEVEL }));
    const etag = `"${createHash("sha1").update(body).digest("base64url")}"`;
    const entry = { body, etag, expires: Date.now() + cacheSeconds * 1000 };
    if (cacheSeconds) {
      cache.set(key, entry);
    }
    return entry;
  } finally {
    fills.delete(key);
  }
}

/** @param {import("fastify").FastifyReply} reply @param {Entry} entry @param {string} state */
function send(reply, entry, state) {
  const life = Math.max(Math.floor((entry.expires - Date.now()) / 1000), 0);
  reply
    .header("content-type", "application/json")
    .header("content-encoding", "gzip")
    .header("cache-control", `public, max-age=${life}`)
    .header("etag", entry.etag)
    .header("vary", "Accept-Encoding")
    .header("access-control-allow-origin", "*")
    .header("x-cache", state)
    .send(entry.body);
}

const app = Fastify();
await app.register(rateLimit, { max: requestsAMinute, timeWindow: 60_000, enableDraftSpec: true });

/**
 * @param {string} path @param {string} name the function in sql/functions/api/
 * @param {(params: any, query: any) => unknown[]} listArguments
 */
function route(path, name, listArguments) {
  app.get(path, (request, reply) => {
    const key = request.url;
    const entry = cache.get(key);
    if (entry) {
      send(reply, entry, "HIT");
      return;
    }
    misses++;
    if (!fills.has(key)) {
      fills.set(key, fill(key, name, listArguments(request.params, request.query)));
    }
    fills.get(key)?.then((filled) => send(reply, filled, "MISS"), (error) => reply.send(error));
  });
}

/** @param {number} count */
const absent = (count) => new Array(count).fill(null);

route("/v1/fights/:id", "fight", ({ id }) => [id, "true"]);
route("/v1/worlds/:world/heroes/:hero/fights", "hero_fights", ({ world, hero }) =>
  [world, hero, ...absent(6), PAGE_SIZE, ...absent(2)]);
route("/v1/worlds/:world/leaderboards/:opponent", "leaderboard", ({ world, opponent }, query) => [
  world, opponent, query.difficulty || null, query.metric || "damage", null, new Date().toISOString(),
  query.class || null, null, null, query.page || 1, null, PAGE_SIZE, ...absent(6),
]);
app.get("/misses", async () => misses);

await app.listen({ host: "127.0.0.1", port: Number(port) });
