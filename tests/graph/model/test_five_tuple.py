import communityid
from hypothesis import given
from hypothesis import strategies as st

from backtrail_graph.model.five_tuple import FiveTuple

ports = st.integers(1, 65535)
addresses = st.sampled_from([4, 6]).flatmap(lambda version: st.tuples(*[st.ip_addresses(v=version).map(str)] * 2))


@given(st.sampled_from(["tcp", "udp"]), addresses, ports, ports)
def test_the_community_id_is_that_of_the_reference_implementation(protocol, ips, local_port, remote_port):
    flow = FiveTuple(protocol, ips[0], local_port, ips[1], remote_port)
    theirs = getattr(communityid.FlowTuple, f"make_{protocol}")(*ips, local_port, remote_port)
    assert flow.community_id() == flow.mirrored().community_id() == communityid.CommunityID().calc(theirs)
