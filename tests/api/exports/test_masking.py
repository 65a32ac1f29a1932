import shlex

import pytest

from backtrail_api.cases.schemas import EvidenceView
from backtrail_api.exports.contents import ExportContents
from backtrail_api.exports.masking import masked
from backtrail_query.schemas import NodeView, TraceView


def through(argv):
    """The words after masking, as arguments and as one text."""
    node = NodeView(id="p", kind="process", host="h", host_id="h", name=shlex.join(argv), argv=argv, argv_base64=argv)
    frozen = EvidenceView.model_construct(trace=TraceView.model_construct(nodes=[node]))
    contents = ExportContents.model_construct(title="", case=None, evidence=[frozen])
    (node,) = masked(contents, [], secrets=True).evidence[0].trace.nodes
    assert node.argv_base64 is None
    return node.argv, node.name


@pytest.mark.parametrize(
    "command",
    [
        "mysql -u root -pXyZ shop",
        "mysqldump --password=XyZ shop",
        "tool --api-key XyZ run",
        "tool --password 'XyZ XyZ' run",
        "tool '--password=XyZ XyZ' run",
        "env PGPASSWORD=XyZ psql",
        "env AWS_SECRET_ACCESS_KEY=XyZ/XyZ aws",
        "env SECRET_KEY_BASE=XyZ rails",
        "sshpass -p XyZ ssh db1",
        "redis-cli -h db1 -a XyZ ping",
        "curl -su ann:XyZ https://example.org",
        "curl -H 'Authorization: Basic XyZ' https://example.org",
        "curl 'https://example.org/?token=XyZ&page=2'",
        """curl -d '{"password": "XyZ XyZ"}' https://example.org""",
        "git clone https://ann:XyZ@XyZ@example.org/a.git",
        "openssl enc -pass pass:XyZ -in a",
        "sh -c 'echo root:XyZ | chpasswd'",
        "sh -c 'export DB_PASSWORD=XyZ; run'",
        "echo ghp_XyZXyZXyZXyZXyZXyZXyZ",
    ],
)
def test_a_secret_is_masked_and_the_other_words_stay(command):
    words = shlex.split(command)
    argv, text = through(words)
    assert "XyZ" not in f"{argv} {text}"
    assert [word for word in argv if "[masked]" not in word] == [word for word in words if "XyZ" not in word]


@pytest.mark.parametrize(
    "command", ["cat /etc/passwd", "ssh -p 22 db1", "mkdir -p /tmp/a", "passwd --stdin root", "sh -c 'id -u'"]
)
def test_what_only_looks_like_one_is_left(command):
    assert through(shlex.split(command)) == (shlex.split(command), command)
