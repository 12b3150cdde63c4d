// Usage: node tour.cjs URL PAGES
// A tour as one writes it by hand. It follows each page's first link, and waits for a fixed time.

const { chromium } = require("playwright-core");

/** @type {(start: string, count: number) => Promise<void>} */
async function tour(start, count) {
  const browser = await chromium.launch({ executablePath: process.env.CHROME_BIN });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  page.on("pageerror", (error) => console.log(`error: ${error}`));
  page.on("requestfailed", (request) => console.log(`failed: ${request.url()}`));
  await page.clock.setFixedTime("2025-01-15T12:00:00Z");
  let url = start;
  for (let number = 0; number < count; number += 1) {
    const response = await page.goto(url);
    await page.waitForTimeout(150);
    console.log(`== ${url}\n${response?.status()}\n${await page.ariaSnapshot()}`);
    const path = `${process.env.PROOFRUN_ARTIFACTS}/${number}.png`;
    await page.screenshot({ path, fullPage: true, animations: "disabled" });
    url = new URL((await page.getByRole("link").first().getAttribute("href")) ?? "", url).href;
  }
  await browser.close();
}

tour(process.argv[2], Number(process.argv[3]));
