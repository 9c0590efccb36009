import pytest

from support.shop import AGREEMENT, SECRET_BODY
from support.viewer import chromium

pytestmark = pytest.mark.full

PHONE = {"width": 320, "height": 640}
FOREIGN = "main :is(script, img, iframe, style, b, [onerror], [onclick], [style])"


@pytest.fixture(scope="module")
def browser(shop):
    with chromium(shop.machine) as running:
        yield running


@pytest.fixture(scope="module")
def addresses(shop):
    """Each kind of page, with awkward text wherever it can show any."""
    running = shop.viewer
    long = running.click(running.open("/search", q="number129"), "Migration step number129")
    found = [
        *map(running.address, ("/", "/timeline", "/conversations", "/documents", "/health")),
        *(running.address(f"/events/{shop.ids[name]}") for name in ("hostile", "carts")),
        *(running.address(path, id="hostile") for path in ("/document", "/changes")),
        running.address("/search", q='tripwire "><script>window.ran = 1</script>'),
        running.open("/conversations").link("tripwire"),
        long.link("Earlier"),
        long.link("Read all") + "&page=2",
    ]
    return [running.origin + address for address in found]


@pytest.mark.parametrize("options", [{}, {"bypass_csp": True}], ids=["policy", "escaping alone"])
def test_stored_text_stays_text_and_no_request_leaves_the_origin(shop, browser, addresses, options):
    with browser.new_context(**options) as context:
        page, requests, complaints, shown = context.new_page(), [], [], ""
        context.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        for address in addresses:
            page.goto(address)
            assert page.evaluate("window.ran") is None and not page.locator(FOREIGN).count(), address
            links = page.evaluate("[...document.links].map(link => link.href)")
            outward = {link for link in links if not link.startswith(shop.viewer.origin + "/")}
            assert outward <= {"https://example.com/manual"} and SECRET_BODY not in page.content(), address
            shown += page.inner_text("main")
    assert complaints == [] and all(url.startswith(shop.viewer.origin + "/") for url in requests)
    for words in ("<script>window.ran = 1</script>", "[click](javascript:", "not loaded: pixel", "[secret:"):
        assert words in shown


def test_no_page_scrolls_sideways_on_a_phone(browser, addresses):
    with browser.new_context(viewport=PHONE) as context:
        page = context.new_page()
        for address in addresses:
            page.goto(address)
            page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address


def test_following_a_link_in_stored_text_does_not_give_the_key_away(shop, browser):
    with browser.new_context() as context:
        page, sent = context.new_page(), []

        def answer(route):
            sent.append(route.request.all_headers())
            route.fulfill(body="A manual", content_type="text/html")

        context.route("https://example.com/**", answer)
        page.goto(shop.viewer.origin + shop.viewer.address(f"/events/{shop.ids['hostile']}"))
        page.get_by_role("link", name="manual").last.click()
        page.wait_for_url("https://example.com/manual")
        assert page.evaluate("document.referrer") == "" and context.cookies() == []
    assert sent and shop.viewer.key not in str(sent)


def test_everything_works_without_javascript(shop, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(shop.viewer.link)
        page.get_by_role("link", name="Move payment jobs").first.click()
        page.get_by_role("link", name="Read in the conversation").first.click()
        assert (
            AGREEMENT in page.inner_text(":target") and 0 < page.locator(":target").bounding_box()["y"] < 600
        )
        output = page.locator("details", has_text="Tool output").first
        assert not output.locator("pre").is_visible()
        output.locator("summary").click()
        assert output.locator("pre").is_visible()
        page.get_by_role("link", name="Timeline").click()
        page.get_by_label("Type").select_option("incident")
        page.get_by_role("button", name="Filter").click()
        page.wait_for_url("**type=incident**")
        assert page.locator("article h3").all_inner_texts() == ["17 customers charged twice"]


def test_the_keyboard_alone_gets_around(shop, browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(shop.viewer.link)
        for key, reached in (("t", "**/timeline?*"), ("]", "**cursor=*")):
            page.keyboard.press(key)
            page.wait_for_url(reached)
        page.keyboard.type("/whole cents\n")
        page.wait_for_url("**q=whole+cents")
        page.keyboard.type("jjk\n")
        page.wait_for_url(f"**/events/{shop.ids['cents']}?*")
        assert "Store prices as whole cents" in page.inner_text("h1")


def test_the_colours_follow_the_system(shop, browser):
    def brightness(scheme):
        with browser.new_context(color_scheme=scheme) as context:
            page = context.new_page()
            page.goto(shop.viewer.link)
            return page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")

    assert brightness("dark") < 50 and brightness("light") > 230
