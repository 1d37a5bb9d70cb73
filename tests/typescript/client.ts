// A site's use of the API through a generated client. test_openapi.py generates the types
// from the OpenAPI document and type-checks this file against them; it is never run.
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

const client = createClient<paths>({ baseUrl: "/" });
const board = "/v1/worlds/{world}/leaderboards/{opponent}";
const path = { world: "ru", opponent: "ash-dragon" };

export async function leaders(): Promise<string[]> {
  const { data, error } = await client.GET(board, {
    params: { path, query: { metric: "healing", class: "priest", limit: 10 } },
  });
  if (!data) throw new Error(error?.detail);
  return data.items.map((entry) => `${entry.rank}. ${entry.hero.name} ${entry.value.toFixed(2)}`);
}

export async function scores(id: string): Promise<(number | null | undefined)[]> {
  const { data } = await client.GET("/v1/fights/{id}", { params: { path: { id } } });
  return data?.fighters.map((fighter) => fighter.ratings.damage?.score) ?? [];
}

// Each of these must be an error, or the generated types would be too loose to help anyone.
export async function mistakes(fight: components["schemas"]["Fight"]): Promise<unknown[]> {
  // @ts-expect-error ids are text
  const id: number = fight.id;
  // @ts-expect-error a fight may have no opponent
  const opponent: string = fight.opponent.id;
  // @ts-expect-error there is no such metric
  await client.GET(board, { params: { path, query: { metric: "speed" } } });
  // @ts-expect-error the opponent is missing
  await client.GET(board, { params: { path: { world: "ru" } } });
  return [id, opponent];
}
