"""GitHub on loopback, at an Enterprise address, over a real bare repository."""

import itertools
import re

from support.loopback import Loopback, Reply
from support.repo import Repo

SLUG = "acme/library"
TOKEN = "github-canary-5e1f07"
_NOT_ALLOWED = Reply({"message": "Resource not accessible by integration"}, 403)
_ONE_PENDING_REVIEW = Reply(
    {
        "message": "Unprocessable Entity",
        "errors": ["User can only have one pending review per pull request"],
    },
    422,
)


class FakeGitHub(Loopback):
    """Inside its `with` block, twinrun run through `repo` talks to it with a token."""

    def __init__(self, repo):
        super().__init__()
        self.repo = repo
        self.remote = repo.root.parent / "remote" / "library.git"
        repo.git("init", "--quiet", "--bare", "--initial-branch=main", self.remote)
        self.api_url = f"{self.origin}/api/v3"
        self.env = {"GITHUB_API_URL": self.api_url, "GITHUB_REPOSITORY": SLUG, "GH_TOKEN": TOKEN}
        repo.env |= self.env
        # A login that ends in "[bot]" may not ask who it is.
        self.login = "maintainer"
        self.read_only = False
        self.has_pending_review = False
        self.pulls = {}
        self.comments = []
        self.review_comments = []
        self._ids = itertools.count(1)

    def open_pull(self, number=7, *, base="main", head="HEAD", fork=False, **fields):
        """Push two local refs, and make the pull request. Call it again after a new commit."""
        refspecs = (f"{base}:refs/heads/main", f"{head}:refs/pull/{number}/head")
        self.repo.git("push", "--quiet", "--force", "--tags", self.remote, *refspecs)
        own = {"full_name": SLUG, "clone_url": str(self.remote), "default_branch": "main"}
        source = {"full_name": "stranger/library", "clone_url": "/nowhere"} if fork else own
        self.pulls[number] = {
            "number": number,
            "html_url": f"{self.origin}/{SLUG}/pull/{number}",
            "title": "A change",
            "body": None,
            "user": {"login": "contributor"},
            "base": {"sha": self.repo.git("rev-parse", base), "ref": "main", "repo": own},
            "head": {"sha": self.repo.git("rev-parse", head), "ref": "topic", "repo": source},
        } | fields
        return self.pulls[number]

    def check_out_merge(self, number=7):
        """Merge as GitHub does, and return a job's clone of that one commit, with its variables."""
        pull, ref = self.pulls[number], f"refs/pull/{number}/merge"
        self.repo.git("switch", "--quiet", "--detach", pull["base"]["sha"])
        self.repo.git("merge", "--quiet", "--no-ff", "--no-edit", pull["head"]["sha"])
        self.repo.git("push", "--quiet", "--force", self.remote, f"HEAD:{ref}")
        event = {"GITHUB_REF": ref, "GITHUB_SHA": self.repo.git("rev-parse", "HEAD")}
        job = Repo(self.repo.root.with_name("job"), self.repo.env | event)
        self.repo.git("init", "--quiet", job.root)
        job.git("fetch", "--quiet", "--no-tags", "--depth=1", self.remote, ref)
        job.git("switch", "--quiet", "--detach", "FETCH_HEAD")
        return job

    def add_comment(self, body, login="stranger", **fields):
        self.comments.append(self._comment({"body": body} | fields, login))
        return self.comments[-1]

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def answer(self, request):
        if request.headers.get("authorization", f"Bearer {TOKEN}") != f"Bearer {TOKEN}":
            return Reply({"message": "Bad credentials"}, 401)
        path = request.path.removeprefix("/api/v3/").removeprefix(f"repos/{SLUG}/")
        if request.method != "GET":
            return _NOT_ALLOWED if self.read_only else self._write(request, path.split("/"))
        match path.split("/"):
            case ["user"]:
                return _NOT_ALLOWED if "[bot]" in self.login else Reply({"login": self.login})
            case ["branches", name]:
                commit = self.repo.git("-C", self.remote, "rev-parse", name)
                return Reply({"commit": {"sha": commit}})
            case ["pulls", number] if int(number) in self.pulls:
                return Reply(self.pulls[int(number)])
            case ["pulls", number, "files"]:
                return self._page(request, self._files(int(number)))
            case ["pulls", _, "comments"]:
                return self._page(request, self.review_comments)
            case ["issues", _, "comments"]:
                return self._page(request, self.comments)
        return Reply({"message": "Not Found"}, 404)

    def _write(self, request, parts):
        sent = request.json
        if len(sent.get("body", "")) > 65536:
            return Reply({"message": "Body is too long (maximum is 65536 characters)"}, 422)
        match request.method, parts:
            case "POST", ["issues", _, "comments"]:
                return Reply(self.add_comment(sent["body"], self.login), 201)
            case "PATCH", [("issues" | "pulls") as kind, "comments", number]:
                comments = self.comments if kind == "issues" else self.review_comments
                [comment] = [each for each in comments if each["id"] == int(number)]
                comment |= {"body": sent["body"], "updated_at": "2026-01-02T00:00:00Z"}
                return Reply(comment)
            case "POST", ["pulls", number, ("reviews" | "comments") as kind]:
                if self.has_pending_review:
                    return _ONE_PENDING_REVIEW
                inline = sent.get("comments", []) if kind == "reviews" else [sent]
                if not all(self._is_in_diff(int(number), comment) for comment in inline):
                    return Reply({"message": "Line could not be resolved"}, 422)
                self.review_comments += [self._comment(each, self.login) for each in inline]
                return Reply({"id": next(self._ids)}, 201)
        return Reply({"message": "Not Found"}, 404)

    def _comment(self, fields, login):
        number, now = next(self._ids), "2026-01-01T00:00:00Z"
        return {
            "id": number,
            "user": {"login": login},
            "html_url": f"{self.origin}/{SLUG}/comments/{number}",
            "created_at": now,
            "updated_at": now,
        } | fields

    def _page(self, request, items):
        size, page = int(request.query.get("per_page", 30)), int(request.query.get("page", 1))
        following = f'<{self.origin}{request.path}?per_page={size}&page={page + 1}>; rel="next"'
        headers = {"Link": following} if page * size < len(items) else {}
        return Reply(items[(page - 1) * size : page * size], headers=headers)

    def _files(self, number):
        span = "{base[sha]}...{head[sha]}".format(**self.pulls[number])
        names = self.repo.git("diff", "--name-only", "-z", span).split("\0")
        diffs = {name: self.repo.git("diff", span, "--", name) for name in names if name}
        return [
            {"filename": name} | ({"patch": diff[diff.index("@@") :]} if "@@" in diff else {})
            for name, diff in diffs.items()
        ]

    def _is_in_diff(self, number, comment):
        files = {file["filename"]: file.get("patch", "") for file in self._files(number)}
        if comment["path"] not in files or comment.get("subject_type") == "file":
            return comment["path"] in files
        lines = {comment["line"], comment.get("start_line", comment["line"])}
        hunks = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", files[comment["path"]], re.MULTILINE)
        return any(lines <= set(range(int(at), int(at) + int(size or 1))) for at, size in hunks)
