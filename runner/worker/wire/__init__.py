"""What a slot and its workers send each other, and how."""
