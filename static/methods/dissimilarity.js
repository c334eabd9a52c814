export default function mount(form, { view }) {
  return { answer: () => ({ rating: view.rated ? Number(form.elements.rating.value) : null }) };
}
