//! `acme.*`

use super::system::{self, LIVE, Order, due, find};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, functions};
use crate::modules::x509::system::time;

functions! {
    struct Named {
        /// The certificate's name.
        name: String,
    }

    /// Obtain a certificate, or renew it if that is due.
    struct Cert as "acme.cert" => cert { order: Order }

    /// List the certificates.
    struct Certs as "acme.certs", Reads => certs {}

    /// Tell whether there is such a certificate.
    struct Has as "acme.has", Reads => has { named: Named }

    /// Describe a certificate.
    struct Info as "acme.info", Reads => info { named: Named }

    /// Return when a certificate expires, in local time.
    struct Expires as "acme.expires", Reads => expires { named: Named }

    /// Return when it is to be renewed.
    struct RenewBy as "acme.renew_by", Reads => renew_by {
        named: Named,
        /// So many days before its end.
        window: Value = None,
    }

    /// Tell whether that time has come.
    struct NeedsRenewal as "acme.needs_renewal", Reads => needs_renewal { like: RenewBy }
}

fn due_time(name: &str, window: &Value) -> Result<i64> {
    due(&find(name)?.ok_or_else(|| Error::execution(format!("There is no certificate {name} in {LIVE}")))?, window)
}

fn local(seconds: i64) -> String {
    let time = jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::MAX);
    jiff::tz::TimeZone::system().to_datetime(time).to_string()
}

fn cert(Cert { order }: Cert, cx: &Ctx) -> Result<Map> {
    let (name, work) = (order.certificate_name(), order.work()?);
    let changes = work.map(|work| order.place(cx.host(), work == "renew")).transpose()?.unwrap_or_default();
    let comment = work
        .map_or(format!("Certificate {LIVE}/{name}/cert.pem unchanged"), |work| format!("Certificate {name} {work}ed"));
    let end = local(due_time(name, &Value::Null)?);
    Ok(map! { "comment" => comment, "not_after" => end, "changes" => changes, "result" => work.map(|_| true) })
}

fn certs(_: Certs, cx: &Ctx) -> Result<Vec<String>> {
    Ok(cx.host().list(LIVE).into_iter().filter(|name| cx.host().is_dir(format!("{LIVE}/{name}").as_ref())).collect())
}

fn has(args: Has, _: &Ctx) -> Result<bool> {
    Ok(find(&args.named.name)?.is_some())
}

fn info(args: Info, _: &Ctx) -> Result<Map> {
    system::info(&args.named.name)
}

fn expires(args: Expires, _: &Ctx) -> Result<String> {
    due_time(&args.named.name, &Value::Null).map(local)
}

fn renew_by(args: RenewBy, _: &Ctx) -> Result<String> {
    due_time(&args.named.name, &args.window).map(local)
}

fn needs_renewal(NeedsRenewal { like }: NeedsRenewal, _: &Ctx) -> Result<bool> {
    Ok(due_time(&like.named.name, &like.window)? <= time::now())
}
