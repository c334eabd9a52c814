export default function mount(form) {
  const { choice, grade } = form.elements;
  return { answer: () => (grade ? { grade: Number(grade.value) } : { choice: choice.value || null }) };
}
