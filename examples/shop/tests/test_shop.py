import unittest

from shop import api, pricing


class ShopTest(unittest.TestCase):
    def test_an_order_costs_the_price_times_the_count(self) -> None:
        self.assertEqual(pricing.total("latte", 2), 900)

    def test_an_unknown_item_is_refused(self) -> None:
        with self.assertRaises(ValueError):
            pricing.total("soup", 1)

    def test_the_count_has_bounds(self) -> None:
        for count in (0, 100):
            with self.assertRaises(ValueError):
                pricing.total("tea", count)

    def test_the_price_reply_has_the_total(self) -> None:
        self.assertEqual(api.price("tea", 2)["cents"], 500)
