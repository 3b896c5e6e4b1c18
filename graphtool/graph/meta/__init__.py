"""What a MetaGraph says about its nodes."""
