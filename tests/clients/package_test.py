"""What the Python package adds around the component. Each test runs in a folder of its own."""

import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import taskstore
from taskstore import Store


def eventually(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def status_in_file(name):
    path = Path(f".tasks/{name}.json")
    return path.exists() and json.loads(path.read_text())["status"]


class Package(unittest.TestCase):
    def setUp(self):
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))
        self.store = self.enterContext(Store(".tasks", agent="backend", origin=taskstore.Origin(branch="main")))

    def test_results_are_typed(self):
        self.store.create("A", id="a", labels="one label", extra={"snake_case": [None]})
        claimed = self.store.claim(lease=60)
        self.assertEqual((claimed.id, claimed.labels, claimed.extra), ("a", ["one label"], {"snake_case": [None]}))
        self.assertEqual(claimed.lease_expires_at - claimed.updated_at, timedelta(seconds=60))
        self.assertEqual(self.store.resume().task.origin, taskstore.Origin(branch="main"))

    def test_why_graph_and_status_have_all_their_fields(self):
        self.store.plan([{"id": "a", "subject": "A"}, {"id": "b", "subject": "B", "blocked_by": ["a"]}])
        self.assertEqual(self.store.why("b").remedies, ["taskstore claim a"])
        last = taskstore.Node("b", "B", "blocked", None, ["a"], [])
        self.assertEqual((self.store.graph().nodes[1], self.store.graph("b", limit=1).omitted), (last, 1))
        self.assertEqual(self.store.status().now.utcoffset(), timedelta(0))

    def test_an_import_reports_its_problems_and_an_export_reads_back(self):
        report = self.store.import_tasks('{"id": 1, "title": "Größe", "dependencies": [2]}', prefix="x-")
        self.assertEqual((report.created, report.problems[0].ids), (1, ["x-1", "x-2"]))
        self.assertEqual(self.store.import_tasks(self.store.export_tasks(), dry_run=True).unchanged, 1)

    def test_each_code_has_its_exception_and_a_refusal_makes_no_folder(self):
        kinds = taskstore.TaskStoreError.__subclasses__()
        self.assertEqual(sorted(kind.code for kind in kinds), sorted(os.environ["ERROR_CODES"].split()))
        self.assertRaises(taskstore.NothingReadyError, self.store.claim, wait=0.1)
        for subject in ["", object(), "\ud83d"]:
            self.assertRaises(taskstore.InvalidArgumentError, self.store.create, subject)
        self.assertRaises(taskstore.InvalidArgumentError, self.store.create, "x", extra=float("nan"))
        self.assertRaises(taskstore.InvalidArgumentError, self.store.plan, [{"subject": "x", "blockers": []}])
        self.assertFalse(Path(".tasks").exists())
        Path("file").touch()
        self.assertRaises(taskstore.UnavailableError, Store, "file")

    def test_threads_share_a_handle_and_a_waiter_holds_none_up(self):
        with ThreadPoolExecutor(8) as pool:
            claims = [pool.submit(self.store.claim, wait=120) for _ in range(80)]
            self.store.plan({"subject": "x"} for _ in range(80))
            self.assertEqual(len({claim.result().id for claim in claims}), 80)

    def test_leases_are_renewed_and_files_refreshed_in_the_background(self):
        self.store.create("A", id="a")
        first = self.store.claim(lease=30)
        eventually(lambda: status_in_file("a") == "in_progress")
        eventually(lambda: json.loads(Path(".tasks/a.json").read_text())["version"] > first.version)
        self.assertGreater(self.store.show("a").lease_expires_at, first.lease_expires_at)

    def test_no_chore_writes_after_a_read_or_a_dry_run(self):
        with Store() as other:
            other.create("A", id="a")
        # As a writer leaves them that dies before its task files.
        os.remove(".tasks/a.json")
        os.remove(".tasks/.store/published")
        self.store.plan([{"subject": "B"}], dry_run=True)
        self.store.import_tasks(self.store.export_tasks(), dry_run=True)
        self.store.prune(0, dry_run=True)
        for read in ["doctor", "list", "ready", "status", "graph", "log"]:
            getattr(self.store, read)()
        self.store.why(self.store.show("a").id)
        time.sleep(1.5)
        self.store.close()
        self.assertFalse(status_in_file("a"))

    def test_a_handle_that_is_forgotten_or_left_at_exit_is_closed(self):
        Store().create("A", id="a")
        gc.collect()
        self.assertEqual(status_in_file("a"), "pending")
        subprocess.run([sys.executable, "-c", "import taskstore; s = taskstore.Store(); s.claim()"], check=True)
        self.assertEqual(status_in_file("a"), "in_progress")
        self.store.close()
        self.assertRaises(ValueError, self.store.status)

    def test_tools_act_as_a_worker_and_answer_whatever_they_are_given(self):
        self.assertEqual(len(self.store.tools("openai-strict")), 14)
        self.assertEqual(self.store.tools("mcp", classic=True)[0]["name"], "create_task")
        self.assertIsNone(self.store.call("task_create", {"subject": "A", "id": "a"}).error)
        self.assertEqual(json.loads(self.store.call("task_claim", "{}").text)["task"]["origin"], {"branch": "main"})
        self.assertEqual(self.store.call("task_cancel", {"id": "a"}).error, "forbidden")
        self.assertEqual(self.store.call("task_get", '{"id": "\ud83d"}').error, "invalid_argument")
        self.assertEqual(self.store.call("task_claim").error, "nothing_ready")
        self.assertRaises(taskstore.InvalidArgumentError, self.store.tools, "other")

    def test_the_component_reaches_nothing_through_a_link(self):
        os.makedirs("outside")
        os.makedirs(".tasks")
        os.symlink("../outside", ".tasks/.store")
        self.assertRaises(taskstore.TaskStoreError, self.store.create, "A")
        self.assertEqual(os.listdir("outside"), [])

    def test_a_store_that_is_replaced_is_opened_anew_and_warnings_are_logged(self):
        self.store.create("Old", id="old")
        self.store.flush()
        shutil.rmtree(".tasks")
        with Store() as other:
            other.create("New", id="new")
        Path(".tasks/new.json").write_text("forged")
        with self.assertLogs("taskstore") as logs:
            self.assertEqual(self.store.claim().id, "new")
            self.store.flush()
        self.assertIn("new.json was not written by this store", logs.output[0])

    def test_a_forked_process_is_refused_and_does_not_hang(self):
        self.store.create("A")
        if (child := os.fork()) == 0:
            try:
                Store().status()
            except taskstore.UnavailableError as error:
                os._exit(0 if "spawn" in error.hint else 1)
            os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)


if __name__ == "__main__":
    unittest.main()
