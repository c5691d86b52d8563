use std::io::Cursor;

use proptest::collection::vec;
use proptest::prelude::*;
use tokio::io::AsyncReadExt;

use super::framing::Published;
use super::stream::GRACE;
use super::*;
use crate::base::msgpack;
use crate::base::testing::{any_binary_value, seeded};

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(work)
}

fn receiving(bytes: Vec<u8>) -> Connection {
    Connection::of_halves((Cursor::new(bytes), tokio::io::sink()))
}

fn messages<F: Framing>(bytes: Vec<u8>) -> Vec<Message> {
    let (Connection { mut reader, writer }, mut all) = (receiving(bytes), Vec::new());
    block_on(async {
        while let Ok(message) = F::read_message(&mut reader, &writer, &mut ()).await {
            all.push(message);
        }
    });
    all
}

fn round_trip<F: Framing>(bodies: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let bytes = bodies.iter().flat_map(|body| [F::lead(None, body.len()), body.clone()]).flatten().collect();
    messages::<F>(bytes).into_iter().map(|message| message.body.unwrap()).collect()
}

fn published<F: Framing>(topic: Option<&str>, body: &[u8]) -> Published {
    let Connection { mut reader, writer } = receiving([&F::publication_lead(topic, body.len()), body].concat());
    block_on(F::read_publication(&mut reader, &writer, GRACE)).unwrap().unwrap()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn messages_survive_a_round_trip(values in vec(any_binary_value(), 1..4)) {
        let pack = |value| { let mut bytes = Vec::new(); msgpack::write(&mut bytes, value).map(|()| bytes).unwrap() };
        let bodies: Vec<_> = values.iter().map(pack).collect();
        prop_assert_eq!(&round_trip::<ZeroMq>(&bodies), &bodies);
        prop_assert_eq!(&round_trip::<Tcp>(&bodies), &bodies);
    }

    #[test]
    fn jobs_survive_a_round_trip(topic in prop::option::of("[a-z]{0,40}"), body in vec(any::<u8>(), 0..600)) {
        let expected = Published { topic: topic.clone().map(Into::into), body: body.clone() };
        prop_assert_eq!(published::<ZeroMq>(topic.as_deref(), &body), expected);
        prop_assert_eq!(published::<Tcp>(None, &body).body, body);
    }

    #[test]
    fn no_more_is_read_than_was_sent(bytes in vec(prop_oneof![0..8_u8, any::<u8>()], 0..80)) {
        let size = |all: Vec<Message>| all.iter().filter_map(|it| it.body.as_ref()).map(Vec::len).sum::<usize>();
        prop_assert!(size(messages::<ZeroMq>([&[1, 0], &bytes[..]].concat())) <= bytes.len());
        prop_assert!(size(messages::<Tcp>([Tcp::lead(None, 0), bytes.clone()].concat())) <= bytes.len());
    }
}

#[test]
fn a_ping_gets_its_context_back() {
    let (ours, mut theirs) = tokio::io::duplex(64);
    let bytes = Cursor::new(b"\x04\x09\x04PING\0\0ab\x01\0\0\x01x");
    let (Connection { mut reader, writer }, mut pong) = (Connection::of_halves((bytes, ours)), [0; 9]);
    block_on(async {
        assert_eq!(ZeroMq::read_message(&mut reader, &writer, &mut ()).await.unwrap().body.unwrap(), b"x");
        theirs.read_exact(&mut pong).await.unwrap();
    });
    assert_eq!(&pong, b"\x04\x07\x04PONGab");
}

#[test]
fn an_oversized_tcp_message_is_read_past() {
    let lead = [&Tcp::lead(Some(b"\x81\xa3mid\x07"), 0)[..], b"\x92\xc6\x04\0\0\0"].concat();
    let bytes = [lead, vec![0; MAX_MESSAGE_BYTES as usize], vec![1], Tcp::lead(None, 0), vec![2]].concat();
    let read = messages::<Tcp>(bytes);
    assert_eq!((&read[0].head[5..], &read[0].body, &read[1].body), (&[7][..], &None, &Some(vec![2])));
    assert_eq!(messages::<Tcp>([&Tcp::lead(None, 0)[..], b"\xdd\xff\xff\xff\xff"].concat()), []);
}
