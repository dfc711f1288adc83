from playwright.sync_api import expect


def test_partitions_are_one_card_and_the_panel_names_blind_spots(shop, send, tab):
    def card(table):
        return page.locator(f'.node-title[data-node="dataset:postgres.{shop.name}.public.{table}"]')

    send("CREATE TABLE hits (day int, page text) PARTITION BY LIST (day)")
    for day in range(3):
        send(f"CREATE TABLE hits_{day} PARTITION OF hits FOR VALUES IN ({day})")
        send(f"INSERT INTO hits_{day} SELECT {day}, page FROM visits")
    send("SELECT query_to_xml(page, true, true, '') FROM hits")
    page = tab.open("graph", node=f"column:postgres.{shop.name}.public.visits.page")
    expect(card("hits")).to_contain_text("3 partitions")
    expect(card("hits_0")).to_have_count(0)
    expect(page.locator(".pill")).to_have_count(3)
    expect(page.get_by_label("Selected node")).to_contain_text("Blind spots")
