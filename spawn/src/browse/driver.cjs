// The part of proofrun-browse that calls Playwright. It takes orders and reports what happens, as
// lines of JSON on the socket that is its standard input. `protocol.rs` describes both.

const { getEventListeners } = require("node:events");
const { createRequire } = require("node:module");
const { Socket } = require("node:net");
const { createInterface } = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const { runInThisContext } = require("node:vm");
const { chromium } = require("playwright-core");

/** @import { EventEmitter } from "node:events" */
/** @import { Browser, BrowserContext, CDPSession, Dialog } from "playwright-core" */
/** @import { ConsoleMessage, Frame, Page, Request } from "playwright-core" */

/**
 * @typedef {object} Settings Times are in milliseconds.
 * @property {string} browser
 * @property {string[]} flags
 * @property {string | null} baseUrl
 * @property {{ width: number, height: number }} viewport
 * @property {string} clock
 * @property {number} timeout
 * @property {number} stillFor
 * @property {number} maxMotion
 * @property {number} maxRequestWait
 * @property {number} maxHeight
 * @property {number} maxText
 * @property {number} maxLinks
 * @property {boolean} isMeasured
 */

/** @typedef {{ order: "script", source: string }} ScriptOrder */
/** @typedef {{ order: "visit", url: string, sites: string[] | null }} VisitOrder */

/** @type {Settings} */
const settings = JSON.parse(process.argv[2]);
const socket = new Socket({ fd: 0 });

/** @type {Map<Request, string>} The unfinished requests, each with its address less the query. */
const pending = new Map();
/** @type {Set<string>} The addresses that have outlasted one wait, such as a long poll's. */
const endless = new Set();
/** @type {WeakMap<Page, number>} */
const statuses = new WeakMap();
/** @type {WeakMap<Page, CDPSession>} */
const meters = new WeakMap();
let requestEvents = 0;

/** @type {(event: string, fields?: object) => void} */
function send(event, fields) {
  /** @type {(key: string, value: unknown) => unknown} */
  const cut = (key, value) =>
    typeof value === "string" && key !== "screenshot"
      ? value.slice(0, settings.maxText).toWellFormed()
      : value;
  socket.write(`${JSON.stringify({ event, ...fields }, cut)}\n`);
}

/** @type {(context: BrowserContext, dialog: Dialog) => void} */
function onDialog(context, dialog) {
  const isLeaving = dialog.type() === "beforeunload";
  if (!isLeaving) send("dialog", { text: dialog.message() });
  // Playwright answers a dialog only if nobody listens. A script's own listener is left to do so.
  const listeners = (/** @type {object | null} */ target) =>
    target ? getEventListeners(/** @type {EventEmitter} */ (target), "dialog").length : 0;
  if (listeners(context) + listeners(dialog.page()) > 1) return;
  (isLeaving ? dialog.accept() : dialog.dismiss()).catch(() => {});
}

/** @param {BrowserContext} context */
function listen(context) {
  /** @param {ConsoleMessage} message */
  const onConsole = (message) => send("console", { level: message.type(), text: message.text() });
  /** @param {Request} request */
  const onEnd = (request) => {
    if (pending.delete(request)) requestEvents += 1;
  };
  /** @type {(request: Request, why: string) => void} */
  const onFailure = (request, why) =>
    send("failed", { method: request.method(), url: request.url(), why });

  context.on("console", onConsole);
  context.on("dialog", (dialog) => onDialog(context, dialog));
  context.on("serviceworker", (worker) => worker.on("console", onConsole));
  context.on("weberror", (error) => send("thrown", { text: String(error.error()) }));
  context.on("request", (request) => {
    pending.set(request, request.url().split("?")[0]);
    requestEvents += 1;
  });
  context.on("response", (response) => {
    const request = response.request();
    if (response.status() >= 400) onFailure(request, String(response.status()));
    if (response.headers()["content-type"]?.startsWith("text/event-stream")) onEnd(request);
    if (request.resourceType() === "media") onEnd(request);
  });
  context.on("requestfinished", onEnd);
  context.on("requestfailed", (request) => {
    onEnd(request);
    onFailure(request, request.failure()?.errorText ?? "");
  });
  context.on("page", (page) => {
    page.on("response", (response) => {
      const isDocument = response.request().isNavigationRequest();
      if (!isDocument || response.frame() !== page.mainFrame()) return;
      statuses.set(page, response.status());
      // The browser reports no end for some requests of the document that it is leaving.
      for (const request of pending.keys()) if (request !== response.request()) onEnd(request);
    });
  });
}

/** @param {Browser} browser Playwright does not attach to shared workers itself. */
async function listenToSharedWorkers(browser) {
  const session = await browser.newBrowserCDPSession();
  session.on("Target.targetCreated", ({ targetInfo: { targetId, url } }) => {
    // Nor does it hear that the request for one's script has ended.
    endless.add(url.split("?")[0]);
    const message = JSON.stringify({ id: 1, method: "Runtime.enable" });
    session
      .send("Target.attachToTarget", { targetId, flatten: false })
      .then(({ sessionId }) => session.send("Target.sendMessageToTarget", { sessionId, message }))
      .catch(() => {});
  });
  session.on("Target.receivedMessageFromTarget", ({ message }) => {
    const { method, params } = JSON.parse(message);
    if (method !== "Runtime.consoleAPICalled") return;
    send("console", { level: params.type, text: String(params.args[0]?.value) });
  });
  const filter = [{ type: "shared_worker" }];
  await session.send("Target.setDiscoverTargets", { discover: true, filter });
}

/** Runs in each document, before its own scripts. */
function countChanges() {
  let changes = 0;
  const everything = { subtree: true, childList: true, attributes: true, characterData: true };
  new MutationObserver(() => {
    changes += 1;
  }).observe(document, everything);
  Reflect.set(window, Symbol.for("proofrun"), () => `${changes} ${document.fonts.status}`);
}

/** @type {(page: Page) => Promise<boolean>} Waits until the page is still, or gives up. */
async function settle(page) {
  const started = performance.now();
  let [state, changed, answered] = ["", started, started];
  for (;;) {
    const read = page.evaluate(() => Reflect.get(window, Symbol.for("proofrun"))?.());
    // Reading fails while the page navigates, and that counts as a change.
    const latest = `${await read.catch(() => performance.now())} ${requestEvents}`;
    const awaited = [...pending.values()].filter((address) => !endless.has(address));
    const now = performance.now();
    if (awaited.length > 0) answered = now;
    if (awaited.length > 0 || latest !== state) [state, changed] = [latest, now];
    if (now - changed >= settings.stillFor) return true;
    if (now - answered >= settings.maxMotion) return false;
    if (now - started >= settings.maxRequestWait) {
      for (const address of awaited) endless.add(address);
      return false;
    }
    await sleep(settings.stillFor / 4);
  }
}

/** @type {(context: BrowserContext) => Promise<Page>} */
async function newPage(context) {
  const page = await context.newPage();
  if (!settings.isMeasured) return page;
  const meter = await context.newCDPSession(page);
  await meter.send("Performance.enable", { timeDomain: "threadTicks" });
  meters.set(page, meter);
  return page;
}

/** @param {Page} page The browser counts afresh for each document. */
async function workOf(page) {
  const answer = await meters.get(page)?.send("Performance.getMetrics");
  if (!answer) return null;
  const metrics = Object.fromEntries(answer.metrics.map((it) => [it.name, it.value]));
  const seconds = Math.max(0, metrics.TaskDuration - metrics.DevToolsCommandDuration);
  return { document: String(metrics.NavigationStart), ms: Math.round(seconds * 1000) };
}

/** @type {(page: Page, name: string | null) => Promise<void>} */
async function snap(page, name) {
  const isStill = await settle(page);
  const work = await workOf(page);
  const { width } = page.viewportSize() ?? settings.viewport;
  const clip = { x: 0, y: 0, width, height: settings.maxHeight };
  const [title, tree, links, image] = await Promise.all([
    page.title(),
    page.ariaSnapshot(),
    page.evaluate((most) => {
      const all = document.querySelectorAll("a[href]:not([download], [data-method])");
      const anchors = [...all].filter((it) => it instanceof HTMLAnchorElement).slice(0, most);
      return anchors.map((it) => ({ url: it.href, text: it.textContent ?? "" }));
    }, settings.maxLinks),
    page.screenshot({ fullPage: true, clip, animations: "disabled" }),
  ]);
  const [url, status, screenshot] = [page.url(), statuses.get(page), image.toString("base64")];
  send("snap", { name, url, status, title, tree, links, isStill, screenshot, work });
}

/** @type {<T>(work: Promise<T>) => Promise<T>} Some calls never return if the page is in a loop. */
function inTime(work) {
  const late = sleep(settings.timeout, null, { ref: false }).then(() => {
    throw new Error(`the page was not ready within ${settings.timeout / 1000} s`);
  });
  return Promise.race([work, late]);
}

/** @type {(page: Page, order: ScriptOrder) => Promise<void>} */
async function runScript(page, { source }) {
  const wrapped = `(async (page, snap, require) => {{${source}\n}})`;
  let unfinished = 0;
  /** @type {(name: unknown, other?: Page) => Promise<void>} */
  const snapByName = (name, other = page) => {
    unfinished += 1;
    return inTime(snap(other, String(name ?? "page"))).finally(() => {
      unfinished -= 1;
    });
  };
  const ownRequire = createRequire(`${process.cwd()}/`);
  try {
    await runInThisContext(wrapped, "proofrun-script")(page, snapByName, ownRequire);
    if (unfinished > 0) throw new Error("it ended before its `snap` did, so write `await snap`");
    await inTime(settle(page));
  } catch (error) {
    if (page.url() !== "about:blank") await snapByName("where the script failed").catch(() => {});
    throw error;
  }
}

/**
 * Stops the page from going to any other site. Playwright's own routes do not see redirects.
 * @type {(session: CDPSession, sites: string[], onLeave: () => void) => Promise<void>}
 */
async function confine(session, sites, onLeave) {
  const { frameTree } = await session.send("Page.getFrameTree");
  session.on("Fetch.requestPaused", ({ requestId, frameId, request }) => {
    if (frameId !== frameTree.frame.id || sites.includes(new URL(request.url).origin)) {
      session.send("Fetch.continueRequest", { requestId }).catch(() => {});
      return;
    }
    send("left", { url: request.url });
    session.send("Fetch.failRequest", { requestId, errorReason: "Aborted" }).then(onLeave, onLeave);
  });
  await session.send("Fetch.enable", { patterns: [{ resourceType: "Document" }] });
}

/** @type {(page: Page, url: string) => Promise<void>} */
async function open(page, url) {
  const until = /** @type {const} */ ({ waitUntil: "domcontentloaded", timeout: 0 });
  // An address that differs only after its `#` loads nothing by itself.
  if (!(await page.goto(url, until))) await page.reload(until);
}

/** @type {(page: Page, order: VisitOrder) => Promise<void>} */
async function visit(page, { url, sites }) {
  /** @param {Frame} frame */
  const onNavigated = (frame) => {
    if (frame !== page.mainFrame()) return;
    page.off("framenavigated", onNavigated);
    send("arrived");
  };
  page.on("framenavigated", onNavigated);
  const session = sites && (await page.context().newCDPSession(page));
  try {
    let leave = () => {};
    const left = new Promise((resolve) => {
      leave = () => resolve(true);
    });
    if (session) await confine(session, sites, leave);
    // A document whose script was stopped from leaving never finishes loading.
    if (!(await Promise.race([open(page, url), left]))) await snap(page, null);
  } finally {
    page.off("framenavigated", onNavigated);
    await session?.detach();
  }
}

/** @type {(error: unknown) => string} */
function describe(error) {
  return (error instanceof Error && error.stack) || String(error);
}

async function main() {
  const browser = await chromium.launch({ executablePath: settings.browser, args: settings.flags });
  const context = await browser.newContext({
    baseURL: settings.baseUrl ?? undefined,
    viewport: settings.viewport,
    acceptDownloads: false,
    locale: "en-US",
    reducedMotion: "reduce",
    timezoneId: "UTC",
  });
  context.setDefaultTimeout(settings.timeout);
  listen(context);
  await listenToSharedWorkers(browser);
  await context.clock.setFixedTime(settings.clock);
  await context.addInitScript(countChanges);
  let page = await newPage(context);
  send("done");

  for await (const line of createInterface({ input: socket })) {
    /** @type {ScriptOrder | VisitOrder} */
    const order = JSON.parse(line);
    try {
      await (order.order === "script" ? runScript(page, order) : inTime(visit(page, order)));
      send("done");
    } catch (error) {
      const failure = describe(error);
      // Unless it never left its document, the page may have crashed or hung.
      if (!/Download is starting|net::ERR_ABORTED/.test(failure)) {
        await page.close();
        page = await newPage(context);
      }
      send("done", { failure });
    }
  }
  await browser.close();
}

for (const stream of [process.stdout, process.stderr]) {
  stream.write = (/** @type {string | Uint8Array} */ chunk) => {
    send("printed", { text: Buffer.from(chunk).toString() });
    return true;
  };
}
process.on("unhandledRejection", (error) => send("thrown", { text: String(error) }));
main().then(
  () => process.exit(0),
  (error) => {
    send("broken", { why: describe(error) });
    socket.end(() => process.exit(1));
  },
);
