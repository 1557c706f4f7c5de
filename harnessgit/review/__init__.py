"""What people do with candidates: accept them, share them, and check the evidence."""
