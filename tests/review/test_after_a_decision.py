def test_rollback_does_not_pass_over_an_acceptance_that_is_not_committed(evolved):
    evolved.run("accept", "1", "--force")
    assert evolved.json("accept", "1")["action"] == "already accepted"
    evolved.run("accept", "--no-commit")
    evolved.git("stash")
    assert f"{evolved.campaign}/4, was never committed" in evolved.error("rollback")
    evolved.run("reject", "4")
    assert evolved.json("rollback")["candidate"] == f"{evolved.campaign}/1"


def test_sync_does_not_bring_back_a_branch_that_the_forge_deleted(shared, origin):
    branch = shared.result["best"]["branch"]
    assert f"refs/heads/{branch}" in shared.json("sync")["pushed"]
    origin.git("branch", "--delete", "--force", branch)
    assert [shared.json("sync")["pushed"] for _ in range(2)] == [[], []]
    assert f"refs/heads/{branch}" in shared.json("sync", "--all-branches")["pushed"]
