// Keeps the screen in step with the address and with the broker.

import { Failure, forgetLogin, get, hasLogin } from "./api/client.js";
import { survey } from "./api/survey.js";
import { frame } from "./frame.js";
import { loginForm } from "./login.js";
import { open } from "./routes.js";
import { describe } from "./ui/dialog.js";
import { patch } from "./ui/dom.js";
import { screen } from "./ui/screen.js";
import { callout } from "./ui/widgets.js";

/**
 * @import { Survey } from "./api/survey.js"
 * @import { Session } from "./api/types.js"
 * @import { Painter } from "./routes.js"
 */

const MIN_PAUSE_MS = 2000;
const MAX_PAUSE_MS = 20_000;
/** The pause is this many times a round of requests, so a broker that is large or busy is asked less often. */
const PAUSE_FACTOR = 20;

const root = /** @type {HTMLElement} */ (document.getElementById("frame"));
let route = open(location.hash);
/** @type {{ session?: Session, survey?: Survey, painter?: Painter, trouble?: unknown, login?: { cause?: string } }} */
let known = {};
/** Ends the requests that a newer wish of the user's has made pointless. */
let round = new AbortController();
/** Whether the user has asked for something that has not been loaded yet. */
let isAsked = true;
let isPolling = false;
let timer = 0;
/** How long the last rounds took. The quickest counts, so that one hiccup does not freeze the page. */
let roundsMs = [0, 0, 0];

function paint() {
  const { session, survey, painter, trouble, login } = known;
  document.title = session && !login ? `${route.page.title} · ${session.name} · Towline` : "Towline";
  if (login) return patch(root, loginForm(login.cause, session && refresh));
  const problem = trouble !== undefined && describe(trouble);
  const banner = problem && callout("bad", painter ? "This page is out of date" : "Nothing to show", [problem]);
  const content = survey && painter?.(survey);
  patch(root, frame({ session, survey, section: route.section, banner, content, switchUser }));
}

async function poll() {
  const [{ signal }, began] = [round, performance.now()];
  isPolling = true;
  /** @type {typeof known} */
  const found = {};
  try {
    const session = (found.session = /** @type {Session} */ (await get("/session", signal)));
    if (session.state === "serving") {
      const [whole, part] = await Promise.allSettled([
        survey(session, signal),
        route.page.load({ session, signal, isAsked }),
      ]);
      found.survey = settled(whole);
      found.painter = settled(part);
    }
  } catch (error) {
    found.trouble = error;
  }
  if (signal.aborted) return;
  isPolling = false;
  roundsMs = [...roundsMs.slice(1), performance.now() - began];
  learn(found);
  paint();
  const pause = Math.min(MAX_PAUSE_MS, Math.max(MIN_PAUSE_MS, PAUSE_FACTOR * Math.min(...roundsMs)));
  if (!known.login && !document.hidden) timer = setTimeout(poll, found.trouble ? MIN_PAUSE_MS : pause);
}

/**
 * While the broker is out of reach, what it last said stays on the screen.
 * @param {typeof known} found
 */
function learn(found) {
  const { trouble } = found;
  if (trouble !== undefined && !(trouble instanceof Failure)) reportError(trouble);
  const status = trouble instanceof Failure ? trouble.status : undefined;
  if (status === 401 && !found.session) {
    const anonymous = known.session?.user === null && hasLogin() ? known.session : undefined;
    known = { session: anonymous, login: { cause: hasLogin() ? describe(trouble) : undefined } };
    forgetLogin();
  } else {
    known = status === 0 || (status ?? 0) >= 500 ? { ...known, login: undefined, ...found } : found;
  }
  isAsked = !found.painter;
}

/**
 * @template T
 * @param {PromiseSettledResult<T>} result
 */
function settled(result) {
  if (result.status === "rejected") throw result.reason;
  return result.value;
}

function refresh() {
  round.abort();
  clearTimeout(timer);
  round = new AbortController();
  isAsked = true;
  poll();
}

/** A reload leaves nothing of what the user saw. */
function switchUser() {
  if (hasLogin()) {
    forgetLogin();
    return location.reload();
  }
  round.abort();
  clearTimeout(timer);
  known.login = {};
  paint();
}

screen.addEventListener("repaint", paint);
screen.addEventListener("refresh", refresh);
addEventListener("hashchange", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  route = open(location.hash);
  known.painter = known.trouble = undefined;
  paint();
  document.querySelector("main")?.focus();
  document.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  scrollTo(0, 0);
  refresh();
});
// A tab that nobody sees asks nothing.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) clearTimeout(timer);
  else if (!known.login && !isPolling) poll();
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("main .search input");
  if (event.key !== "/" || document.activeElement?.matches("input, textarea, dialog *")) return;
  if (search instanceof HTMLElement) search.focus();
  event.preventDefault();
});
poll();
