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
    run: python3 scripts/order_in_browser.py "http://localhost:$PORT" latte 2
    expect: ["Total: $9.00"]
