"""Acting as a participant in a real browser, and checking what they see."""

import time
from functools import cache

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from evalapp.console.accounts import create_account

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
LAB_HOST = "lab.test"  # mapped to loopback, where it is not a secure context
VIOLATIONS = """async (only) => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, ...only });
  return violations.flatMap(({ nodes }) => nodes.map((n) => `${n.html}: ${n.failureSummary}`));
}"""

expect.set_options(timeout=20_000)


def until(found, what):
    deadline = time.monotonic() + 30
    while not (result := found()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


@cache
def has_finger(tab):
    return bool(tab.evaluate("navigator.maxTouchPoints"))


def press(control):
    """Tap on a touch screen, and click otherwise."""
    control.tap() if has_finger(control.page) else control.click()


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def begin(tab, link, code=None):
    tab.goto(link)
    if code:
        tab.locator("#code").fill(code)
    press(tab.locator("main button"))
    tab.wait_for_selector("main[data-kind]")


def sign_in(tab, site, path):
    """Open a page of the console as its first experimenter."""
    with site.app.app_context():
        create_account("admin", "correct horse")
    tab.goto(f"{site.url}/console")
    tab.get_by_label("Name").fill("admin")
    tab.get_by_label("Password").fill("correct horse")
    button(tab, "Sign in").click()
    expect(tab.get_by_label("Password")).to_have_count(0)
    tab.goto(f"{site.url}/console{path}")


def kind(tab):
    return tab.locator("main").get_attribute("data-kind")


def playable(tab):
    return set(tab.eval_on_selector_all("[data-play]", "all => all.map((e) => e.dataset.play)"))


def slots(tab):
    return sorted(playable(tab) - {"target"})


def hear(tab, slot):
    press(tab.locator(f'[data-play="{slot}"]'))
    tab.wait_for_selector(f'.heard[data-play="{slot}"]')


def hear_all(tab):
    for slot in sorted(playable(tab), key=lambda slot: (slot != "target", slot)):
        hear(tab, slot)


def rank(tab, order):
    for slot in order:
        press(tab.locator(f'[data-slot="{slot}"] [data-move="add"]'))


def ranked(tab):
    """The sound at each rank, or a dot."""
    return "".join(text.strip() or "." for text in tab.locator(".place").all_inner_texts())


def go_on(tab, action=None):
    """Submit the page, and wait for the one after it."""
    form = tab.query_selector("main > *")
    action() if action else press(tab.locator("[data-submit]"))
    form.wait_for_element_state("hidden")


def complete_page(tab):
    """Give any valid answer to a page, unless it is a questionnaire."""
    hear_all(tab)
    if kind(tab) == "ranking":
        rank(tab, slots(tab))
    for slot in slots(tab)[: tab.locator(".rating").count()]:
        activate(tab, slot)
        tab.keyboard.press("End")
    for scale in tab.locator("fieldset").all():
        press(scale.locator("input").first)
    go_on(tab)


def complete_sitting(tab):
    while kind(tab) != "closing":
        complete_page(tab)


def activate(tab, slot):
    """Play a sound, so that its slider will move."""
    hear(tab, slot)
    tab.wait_for_selector(f'.active[data-slot="{slot}"]')


def track(tab, slot):
    return tab.locator(f'[data-slot="{slot}"] .track')


def point_on(element, share=0.5):
    """A point along an element, which is first brought clear of anything that sticks to the top."""
    element.evaluate("element => element.scrollIntoView({ block: 'nearest' })")
    element.page.wait_for_selector(".shield", state="detached")
    box = element.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def touch(element, share=0.5, times=1):
    """Tap or click at a point, whatever is there by then."""
    tab, point = element.page, point_on(element, share)
    for count in range(1, times + 1):
        if has_finger(tab):
            tab.touchscreen.tap(*point)
        else:
            tab.mouse.move(*point)
            tab.mouse.down(click_count=count)
            tab.mouse.up(click_count=count)
        if count < times:
            tab.wait_for_timeout(120)


def swipe(tab, *points, lift=True):
    """Move a finger, which the browser may take for a scroll, or else the mouse, through points."""
    first, *rest = points
    if not has_finger(tab):
        tab.mouse.move(*first)
        tab.mouse.down()
        for point in rest:
            tab.mouse.move(*point)
        return tab.mouse.up()
    screen = tab.context.new_cdp_session(tab)

    def send(step, *touches):
        event = {"type": f"touch{step}", "touchPoints": [{"x": x, "y": y} for x, y in touches]}
        screen.send("Input.dispatchTouchEvent", event)

    send("Start", first)
    for point in rest:
        send("Move", point)
    tab.wait_for_timeout(120)  # or the page would glide on, and the next tap only stop it
    return send("End") if lift else lambda: send("End")


def drag(line, start, end):
    (x, y), (to, _) = point_on(line, start), point_on(line, end)
    swipe(line.page, *((x + (to - x) * step / 4, y) for step in range(5)))


def scroll_from(element, share=0.5, *, sideways=8, up=120):
    """A thumb's scroll, which sets off sideways before it turns."""
    x, y = point_on(element, share)
    turn = [(x + sideways * step / 2, y) for step in range(3)]
    swipe(element.page, *turn, *((x + sideways + step, y - up * step / 4) for step in range(1, 5)))


def assert_accessible(tab):
    """axe-core finds nothing in light or dark, and nothing scrolls sideways."""
    if not tab.evaluate("'axe' in window"):
        tab.evaluate(Axe().axe_script)
    colours = {"runOnly": ["color-contrast", "link-in-text-block"]}  # all that differs in the dark
    for scheme, only in ("dark", colours), ("light", {}):
        tab.emulate_media(color_scheme=scheme)
        assert tab.evaluate(VIOLATIONS, only) == []
    width = tab.viewport_size["width"]
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def control_names(tab):
    """The accessible name of each control on the page, as Chromium computes it."""
    tree = tab.context.new_cdp_session(tab).send("Accessibility.getFullAXTree")["nodes"]
    controls = {"button", "link", "radio", "checkbox", "slider", "textbox", "spinbutton"}
    return [n["name"]["value"] for n in tree if not n["ignored"] and n["role"]["value"] in controls]
