"""What calls are made of: layouts, operators' descriptions, values, and the traces that hold them."""
