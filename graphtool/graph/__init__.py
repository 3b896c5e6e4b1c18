"""The graph model: nodes, edges, function bodies, and the walks and copies that every feature builds on."""
