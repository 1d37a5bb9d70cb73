// What handlers/response/lookup_cache.c does: remembers names, builds and quantiles under their versions, and
// fetches with one query whatever a reply asked for in vain.

const [HEROES, GUILDS, BUILDS, BOARDS] = [0, 1, 2, 3];
const COLUMNS = 10;
/** @type {any[]} */
const NOTHING = [];

/** @param {number} topic */
const shelfOf = (topic) => Number(topic === BOARDS);

export class Directory {
  /** @type {string[]} */
  versions = ["", ""];
  /** For each topic, a map for each world. @type {Map<string, Map<any, any[]>>[]} */
  topics = [new Map(), new Map(), new Map(), new Map()];

  /**
   * @param {(record: any) => any[]} fields
   * @param {(name: string, values: unknown[]) => Promise<any[]>} call
   */
  constructor(fields, call) {
    this.fields = fields;
    this.call = call;
  }

  /** @param {number} topic @param {string} world */
  known(topic, world) {
    const worlds = this.topics[topic];
    return worlds.get(world) ?? /** @type {Map<any, any[]>} */ (worlds.set(world, new Map()).get(world));
  }

  /**
   * @template T
   * @param {any} heading of api.directory_of @param {(inquiry: Inquiry) => T} write
   */
  async consult(heading, write) {
    const inquiry = new Inquiry(this, this.fields(heading));
    for (;;) {
      const written = write(inquiry);
      if (!inquiry.wanted) {
        return written;
      }
      const { keys, columns } = inquiry.wanted;
      inquiry.wanted = null;
      const [fetchedHeading, ...facts] = await this.call("look_up", [inquiry.world, ...columns]);
      const versions = this.fields(fetchedHeading).slice(1).map(String);
      facts.forEach((/** @type {any[]} */ records, topic) => {
        if (versions[shelfOf(topic)] !== this.versions[shelfOf(topic)]) {
          this.topics[topic].clear();
        }
        const known = this.known(topic, inquiry.world);
        records.forEach((record, i) => {
          if (record) {
            const fact = this.fields(record);
            known.set(keys[topic][i], fact);
            inquiry.own[topic].set(keys[topic][i], fact);
          }
        });
      });
      this.versions = versions;
    }
  }
}

export class Inquiry {
  /** @type {Map<any, any[]>[]} */
  own = [];
  /** @type {{keys: any[][], columns: any[][]} | null} */
  wanted = null;

  /** @param {Directory} directory @param {any[]} heading */
  constructor(directory, [world, ...versions]) {
    this.world = world;
    this.shared = directory.topics.map((_, topic) =>
      (String(versions[shelfOf(topic)]) === directory.versions[shelfOf(topic)]
        ? directory.known(topic, world) : null));
  }

  /** @param {number} topic @param {any} key @param {any[]} [parts] */
  recall(topic, key, parts) {
    const fact = key === null ? NOTHING : this.shared[topic]?.get(key) ?? this.own[topic]?.get(key);
    if (fact) {
      return fact;
    }
    this.wanted ??= { keys: [[], [], [], []], columns: Array.from({ length: COLUMNS }, () => []) };
    (this.own[topic] ??= new Map()).set(key, NOTHING);
    this.wanted.keys[topic].push(key);
    for (const [i, part] of (parts ?? [key]).entries()) {
      this.wanted.columns[topic + i].push(part);
    }
    return NOTHING;
  }

  /** Name, hidden, banned. @param {string | null} id */
  hero(id) {
    return this.recall(HEROES, id);
  }

  /** @param {string | null} id */
  guildName(id) {
    return this.recall(GUILDS, id)[0] ?? null;
  }

  /** @param {unknown} fingerprint */
  buildItems(fingerprint) {
    return this.recall(BUILDS, fingerprint)[0] ?? null;
  }

  /** Total, quantiles. @param {any[]} key season, opponent, difficulty, metric, class, spec, band */
  board(key) {
    return this.recall(BOARDS, key.join("\n"), key);
  }
}
