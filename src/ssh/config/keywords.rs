//! Every keyword of OpenSSH's, and of the builds that Debian, Red Hat and Apple ship, by what natron does with it.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::base::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    Honoured,
    /// Changes neither what a command does nor whom we trust.
    Harmless,
    /// Refused, unless it is turned off.
    Unsupported,
}

const HONOURED: &str = "AddressFamily BindAddress CanonicalizeHostname CASignatureAlgorithms CertificateFile Ciphers \
    ClearAllForwardings Compression ConnectionAttempts ConnectTimeout ExitOnForwardFailure ForwardAgent \
    GlobalKnownHostsFile HashKnownHosts Host HostKeyAlgorithms HostKeyAlias HostName IdentitiesOnly IdentityAgent \
    IdentityFile IgnoreUnknown KbdInteractiveAuthentication KexAlgorithms MACs Match \
    NoHostAuthenticationForLocalhost PasswordAuthentication Port PreferredAuthentications ProxyCommand ProxyJump \
    PubkeyAcceptedAlgorithms PubkeyAuthentication RemoteForward RequiredRSASize SendEnv ServerAliveCountMax \
    ServerAliveInterval SetEnv StrictHostKeyChecking Tag User UserKnownHostsFile";

const HARMLESS: &str = "AddKeysToAgent AFSTokenPassing AppleMultipath BatchMode CanonicalizeFallbackLocal \
    CanonicalizeMaxDots ChannelTimeout Cipher CompressionLevel ControlMaster ControlPath ControlPersist \
    DynamicForward EnableEscapeCommandline EnableSSHKeysign EscapeChar FallBackToRsh FingerprintHash \
    ForkAfterAuthentication ForwardX11 ForwardX11Timeout ForwardX11Trusted GatewayPorts GlobalKnownHostsFile2 \
    GSSAPIAuthentication GSSAPIClientIdentity GSSAPIDelegateCredentials GSSAPIKexAlgorithms GSSAPIKeyExchange \
    GSSAPIRenewalForcesRekey GSSAPIServerIdentity GSSAPITrustDNS HostbasedAcceptedAlgorithms \
    HostbasedAuthentication HostbasedKeyTypes IPQoS KbdInteractiveDevices KeepAlive KerberosAuthentication \
    KerberosTGTPassing LocalForward LogLevel LogVerbose NumberOfPasswordPrompts ObscureKeystrokeTiming \
    PermitLocalCommand PermitRemoteOpen Protocol RekeyLimit RemoteCommand RequestTTY RhostsAuthentication \
    RhostsRSAAuthentication RSAAuthentication SecurityKeyProvider SessionType StdinNull StreamLocalBindMask \
    StreamLocalBindUnlink SyslogFacility TCPKeepAlive TunnelDevice UpdateHostKeys UseBlacklistedKeys UseKeychain \
    UsePrivilegedPort UseRoaming UserKnownHostsFile2 UseRsh VerifyHostKeyDNS VersionAddendum VisualHostKey \
    WarnWeakCrypto XAuthLocation";

/// An `Include` is left over only when its name depends on the host.
const UNSUPPORTED: &str = "BindInterface CanonicalDomains CanonicalizePermittedCNAMEs CheckHostIP Include \
    KnownHostsCommand LocalCommand PKCS11Provider ProxyUseFdpass RefuseConnection RevokedHostKeys Tunnel";

const FORMER_NAMES: [(&str, &str); 10] = [
    ("challengeresponseauthentication", "KbdInteractiveAuthentication"),
    ("dsaauthentication", "PubkeyAuthentication"),
    ("identityfile2", "IdentityFile"),
    ("protocolkeepalives", "ServerAliveInterval"),
    ("pubkeyacceptedkeytypes", "PubkeyAcceptedAlgorithms"),
    ("rsaminsize", "RequiredRSASize"),
    ("setuptimeout", "ServerAliveInterval"),
    ("skeyauthentication", "KbdInteractiveAuthentication"),
    ("smartcarddevice", "PKCS11Provider"),
    ("tisauthentication", "KbdInteractiveAuthentication"),
];

static KEYWORDS: LazyLock<HashMap<String, (&str, Support)>> = LazyLock::new(|| {
    [(HONOURED, Support::Honoured), (HARMLESS, Support::Harmless), (UNSUPPORTED, Support::Unsupported)]
        .into_iter()
        .flat_map(|(names, support)| names.split(' ').map(move |name| (name.to_ascii_lowercase(), (name, support))))
        .collect()
});

pub fn spelling(typed: &str) -> &str {
    let lower = typed.to_ascii_lowercase();
    let renamed = || FORMER_NAMES.iter().find(|(former, _)| *former == lower).map(|(_, name)| *name);
    KEYWORDS.get(&lower).map(|(name, _)| *name).or_else(renamed).unwrap_or(typed)
}

pub fn support(keyword: &str) -> Option<Support> {
    KEYWORDS.get(&keyword.to_ascii_lowercase()).map(|(_, support)| *support)
}

pub fn nearest(typed: &str) -> Option<&str> {
    text::nearest(typed, [HONOURED, HARMLESS, UNSUPPORTED].into_iter().flat_map(|names| names.split(' ')))
}

/// Every line with one of these counts. Of any other keyword, only the first.
pub fn adds_up(keyword: &str) -> bool {
    matches!(keyword, "IdentityFile" | "CertificateFile" | "RemoteForward" | "SendEnv")
}
