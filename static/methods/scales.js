// Reads the points chosen on scales, for the methods that have them.

export default function mount(form, { view, deck }) {
  function answer() {
    const data = new FormData(form);
    const slots = Object.keys(deck.buffers).filter((slot) => slot !== "target");
    const places = (slot) => view.scales.map((_, index) => Number(data.get(slot + index)));
    return { ratings: Object.fromEntries(slots.map((slot) => [slot, places(slot)])) };
  }
  return { answer };
}
