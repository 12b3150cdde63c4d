setup: scripts/up.sh
contract: [docs/api.md]
checks:
  - name: unit tests
    run: python3 -m unittest -v
    expect: [tests.test_shop, OK]
  - name: two lattes cost 900 cents
    run: curl -s "localhost:$PORT/api/price?item=latte&n=2"
    expect: ['"cents":900']
  - name: the page totals an order
    run: |
      proofrun-browse --script - <<'END'
      await page.goto("/");
      await page.getByLabel("Item").selectOption("latte");
      await page.getByLabel("How many").fill("2");
      await page.getByRole("button", { name: "Order" }).click();
      await snap("order");
      END
    expect: ["Total: $9.00"]
