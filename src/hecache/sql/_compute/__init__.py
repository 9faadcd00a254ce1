"""What the client computes on whole columns, exactly, with encrypted or clear numbers."""
