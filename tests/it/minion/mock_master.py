"""A master that misbehaves on request. It takes two loopback ports, then one Python statement a line on stdin."""

import hashlib
import os
import sys

import msgpack
import zmq
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from salt.crypt import Crypticle, PrivateKey, PublicKey


def new_key():
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    key = rsa.generate_private_key(65537, 2048)
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return PrivateKey(key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, plain)), public.decode()


(master, master_pem), (stranger, _) = new_key(), new_key()
publish_key, session_key, unknown_key = (Crypticle.generate_key_string() for _ in range(3))
publish_port, request_port = (int(port) for port in sys.argv[1:])
context = zmq.Context()
publisher, router = context.socket(zmq.PUB), context.socket(zmq.ROUTER)
publisher.bind(f"tcp://127.0.0.1:{publish_port}")
router.bind(f"tcp://127.0.0.1:{request_port}")
send, serial, minion, kept = publisher.send, 0, None, None
# How sign-ins are answered, and replies that are to come in place of the next real ones.
sign_in, instead = "", []


def frame(jid, signer=master, key=publish_key, **changes):
    global serial
    serial += 1
    load = {"jid": jid, "fun": "test.echo", "arg": [jid], "tgt": "*", "tgt_type": "glob", "serial": serial, **changes}
    sealed = Crypticle({}, key).dumps(load)
    return msgpack.packb({"enc": "aes", "load": sealed, **({"sig": signer.sign(sealed)} if signer else {})})


def answer_sign_in(load):
    global minion
    minion = PublicKey(load["pub"].encode())
    if sign_in == "":
        return b"\xc1"
    if sign_in == "unsigned":
        return msgpack.packb({"enc": "clear", "load": {"ret": False}})
    signed = msgpack.packb({
        "pub_key": master_pem,
        "publish_port": publish_port,
        "aes": minion.encrypt(publish_key.encode()),
        "session": minion.encrypt(session_key.encode()),
        "sig": master.encrypt(hashlib.sha256(publish_key.encode()).hexdigest().encode()),
        "nonce": "0" * 32 if sign_in == "replayed" else load["nonce"],
    })
    signer = stranger if sign_in == "forged" else master
    return msgpack.packb({"enc": "clear", "load": signed, "sig": signer.sign(signed)})


def answer(message):
    if message["enc"] == "clear":
        return answer_sign_in(message["load"])
    if instead:
        return instead.pop(0)
    session = Crypticle({}, session_key)
    load = session.loads(message["load"])
    if load["cmd"] == "_pillar":
        wrapped = minion.encrypt(unknown_key.encode())
        data = msgpack.packb({"key": wrapped, "pillar": {}, "nonce": load["nonce"]})
        pillar = Crypticle({}, unknown_key).dumps({"data": data, "sig": master.sign(data)})
        return msgpack.packb({"key": wrapped, "pillar": pillar})
    print(f"got {load['cmd']} {load.get('return', load.get('tag'))}.", flush=True)
    return msgpack.packb(session.dumps(None, nonce=load["nonce"]))


poller = zmq.Poller()
poller.register(router, zmq.POLLIN)
poller.register(0, zmq.POLLIN)
print("ready", flush=True)
while True:
    if router in dict(poller.poll()):
        peer, empty, body = router.recv_multipart()
        router.send_multipart([peer, empty, answer(msgpack.unpackb(body))])
    else:
        exec(os.read(0, 4096) or "sys.exit()")
