//! What the client prints with `--xml`, the only form in which NULL differs from the word.

use crate::base::Value;

/// Each column's name and value.
pub type Row = Vec<(String, Value)>;

fn unescaped(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

fn field(text: &str) -> Option<(String, Value)> {
    let (name, rest) = text.split_once('"')?;
    let value = rest.strip_prefix('>').and_then(|rest| rest.split_once("</field>")).map(|(value, _)| unescaped(value));
    Some((unescaped(name), value.into()))
}

/// The rows of each statement that has returned a table.
pub fn parse(printed: &str) -> Vec<Vec<Row>> {
    let row = |text: &str| text.split("<field name=\"").skip(1).filter_map(field).collect();
    printed.split("<resultset ").skip(1).map(|table| table.split("<row>").skip(1).map(row).collect()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_text_comes_back(name in "[a<>&\";lt]{1,6}", value in prop::option::of("(<row>|&lt;|[a&\"\n])*")) {
            let escaped = |it: &str| it.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
            let rest = value.as_deref().map_or(" xsi:nil=\"true\" />".into(), |it| format!(">{}</field>", escaped(it)));
            let printed = format!("<resultset statement=\"a\">\n<row>\n\t<field name=\"{}\"{rest}\n</row>", escaped(&name));
            prop_assert_eq!(parse(&printed), [[[(name, value.into())]]]);
        }
    }
}
