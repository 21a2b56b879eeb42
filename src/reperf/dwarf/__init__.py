"""Call-frame rules, expressions, lines and inlines, decoded only when asked for."""
