"""What an editor of labels needs: outlines from clicks and strokes, a lasting session, and learning from it."""
