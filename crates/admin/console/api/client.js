// Calls `/api/v1` as the user who has logged in.

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** Kept for the life of the tab, so that a reload does not log out. */
const LOGIN_KEY = "towline.login";
/** The broker itself gives up after 30 s. */
const TIMEOUT_MS = 35_000;

/** A request that failed. Its status is 0 if no answer came. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} cause
   */
  constructor(status, cause) {
    super(cause);
    this.status = status;
  }
}

/**
 * @param {string} user
 * @param {string} password
 */
export function setLogin(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  sessionStorage.setItem(LOGIN_KEY, `Basic ${btoa(String.fromCharCode(...bytes))}`);
}

export const forgetLogin = () => sessionStorage.removeItem(LOGIN_KEY);

export const hasLogin = () => sessionStorage.getItem(LOGIN_KEY) !== null;

/**
 * Adds the parameters that have a value.
 * @param {string} path
 * @param {Query} query
 */
export function withQuery(path, query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value == null ? [] : [[name, String(value)]]));
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/**
 * @param {"GET" | "POST" | "PUT" | "DELETE"} method
 * @param {string} path
 * @param {{ query?: Query, json?: object, toml?: string, signal?: AbortSignal }} [parts]
 * @returns {Promise<any>}
 */
export async function call(method, path, { query = {}, json, toml, signal } = {}) {
  // The first header keeps the browser from asking for a password in a dialog of its own.
  const headers = new Headers({ "X-Requested-With": "console" });
  const [login, body] = [sessionStorage.getItem(LOGIN_KEY), toml ?? JSON.stringify(json)];
  if (login) headers.set("Authorization", login);
  if (body) headers.set("Content-Type", json ? "application/json" : "application/toml");

  let response, text;
  try {
    const ends = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(signal ? [signal] : [])]);
    response = await fetch(withQuery(`api/v1${path}`, query), { method, headers, body, signal: ends });
    text = await response.text();
  } catch {
    const doubt = method === "GET" ? "" : ", so the change may or may not have been made";
    throw new Failure(0, `the broker does not answer${doubt}`);
  }
  // What a proxy says in the broker's place is not JSON.
  const answer = response.headers.get("Content-Type") === "application/json" && text ? JSON.parse(text) : null;
  if (response.ok) return answer;
  throw new Failure(response.status, answer?.error ?? `the answer was ${response.status} ${response.statusText}`);
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {Query} [query]
 */
export const get = (path, signal, query) => call("GET", path, { query, signal });
