// What a click and a drag do with each tool. `click` gets a point. `drop` gets the stroke, and the oysters it crossed.

const selectAt = (editor, point) => editor.select(editor.layer.oysterAt(point));

export const CORRECT = {
  id: "correct",
  label: "Correct",
  icon: "pointer",
  key: "V",
  hints: [
    ["Click", "adds a missed oyster, or removes a wrong one"],
    ["Drag", "removes all it crosses"],
  ],
  highlight: "doomed",
  click(editor, point) {
    const oyster = editor.layer.oysterAt(point);
    if (oyster) editor.remove([oyster]);
    else editor.add(point);
  },
  drop: (editor, stroke, crossed) => editor.remove(crossed),
};

export const TOOLS = [
  CORRECT,
  {
    id: "split",
    label: "Split",
    icon: "split",
    key: "S",
    hints: [["Drag", "right across an outline, to cut it in two"]],
    highlight: "crossed",
    click: selectAt,
    drop: (editor, stroke, crossed) => editor.reshape("split", stroke, crossed),
  },
  {
    id: "merge",
    label: "Merge",
    icon: "merge",
    key: "M",
    hints: [["Drag", "from one outline to another, to make them one oyster"]],
    highlight: "crossed",
    click: selectAt,
    drop: (editor, stroke, crossed) => editor.reshape("merge", stroke, crossed),
  },
  {
    id: "draw",
    label: "Draw",
    icon: "draw",
    key: "D",
    hints: [["Drag", "around an oyster, to outline it or to replace its outline"]],
    click: selectAt,
    drop: (editor, stroke) => editor.reshape("draw", stroke, []),
  },
  {
    id: "length",
    label: "Length",
    icon: "length",
    key: "L",
    hints: [["Drag", "from a shell's hinge to its bill, to correct its length"]],
    isStraight: true,
    needsSurvey: true,
    click: selectAt,
    drop: (editor, stroke, crossed) => editor.measure(stroke, crossed),
  },
  { id: "pan", label: "Pan", icon: "pan", key: "P", hints: [["Drag", "moves the picture"]], click: selectAt },
];

/** Gives a state to each oyster that is tapped or crossed, which needs no keyboard. */
export function stateTool(state, number) {
  return {
    id: `state-${state.id}`,
    label: state.label,
    key: `${number}`,
    state,
    hints: [["Click or drag", `marks oysters as “${state.label}”`]],
    highlight: "crossed",
    click(editor, point) {
      const oyster = editor.layer.oysterAt(point);
      if (oyster) editor.setState([oyster], state.id);
      else editor.add(point, state.id);
    },
    drop: (editor, stroke, crossed) => editor.setState(crossed, state.id),
  };
}
