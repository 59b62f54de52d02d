use super::text;

#[test]
fn what_a_style_hides_is_left_out() {
    for style in [
        "display:none",
        "DISPLAY : None !important; display: block",
        "display:/**/n\\6f ne",
        "display:none;display:nonsense",
        "visibility:hidden",
        "opacity:0",
        "opacity:.01",
        "filter:opacity(0%)",
        "font-size:0",
        "font-size:1px",
        "font-size:0.01em",
        "font:bold 0/0 a",
        "max-height:0;overflow:hidden",
        "height:0;overflow:hidden",
        "width:0;height:0",
        "color:#fff",
        "color:#fefefe",
        "color:transparent",
        "color:rgba(0, 0, 0, 0)",
        "color:navy;background:rgb(0,0,128)",
        "color:navy;background:none 0% 0% rgb(0, 0, 128)",
        "max-width:0;width:100%;overflow:hidden",
        "position:absolute;left:-9999px",
        "text-indent:-100em",
        "position:absolute;clip:rect(0,0,0,0)",
        "clip-path:inset(50%)",
        "transform:scale(0)",
        "transform:translateX(-9999px)",
    ] {
        for html in [
            format!("Seen<div style='{style}'>secret <b>secret</b></div>"),
            format!("Seen<div class=x>secret</div><style>p, .x {{ {style} }}</style>"),
        ] {
            assert_eq!(text(&html), ("Seen".to_owned(), true), "{html}");
        }
    }
}

#[test]
fn what_markup_hides_is_left_out() {
    for hidden in [
        "<p hidden>secret",
        "<!-- secret --><script>secret</script><template>secret</template>",
        "<img alt=secret><title>secret</title><input type=hidden value=secret>",
        "<font color=white>secret</font>",
        "<table bgcolor=black><td>secret</table>",
        "<body link=white><a href='https://x.test/secret'>secret</a>",
        "<table><td style='max-width:0;width:100%;overflow:hidden'>secret</table>",
        "<table width=600><td style='max-width:0;overflow:hidden'>secret</table>",
        "<table width=600><td style='max-width:0;width:100%;display:block'>secret</table>",
        // Only a program that shows this in quirks mode resets the size.
        "<div style='font-size:0'><table><td>secret</table></div>",
        "<a href='https://x.test/secret'><img width=1><img hidden><img style='opacity:0'></a>",
        "<blockquote><font color=white>secret</font></blockquote>",
        "<table style='color:white'><tr><td>secret<td>secret<tr><td>secret</table>",
        "<details>secret</details>",
        "<a href='https://x.test/secret' hidden>secret</a>",
        "<style><!-- /* a */ @media screen { div > [x] { display: none } } --></style><div><i x>secret",
        "<style>#a { display: none } .b { display: block }</style><p id=a class=b>secret",
        "<b style='display:none'>secret<p>secret</p></b>",
    ] {
        assert_eq!(text(&format!("Seen{hidden}")).0, "Seen", "{hidden}");
    }
}

#[test]
fn what_only_looks_hidden_stays() {
    for html in [
        "<div style='font-size:0'><div style='font-size:14px'>Seen</div></div>",
        "<div style='visibility:hidden'><i style='visibility:visible'>Seen</i></div>",
        "<table bgcolor='#003366'><td style='color:white'>Seen</table>",
        "<div style='background:url(a.png);color:white'>Seen</div>",
        "<style>@media (max-width:600px) { p { display:none } }</style><p>Seen",
        "<style>p { display:none }</style><p style='display:block'>Seen",
        "<p style='font:400 14px/1 Arial;color:#999;margin-top:-10px;overflow:hidden'>Seen",
        "<p style='background:rgb(0, 51, 102) none repeat scroll 0% 0%;color:#fff'>Seen",
        "<p style='background:none 0 0 hsl(210 100% 20%);color:#fff'>Seen",
        "<table width=600><td style='max-width:0;width:100%;overflow:hidden'>Seen</table>",
        "<body link='#ffffff'><p style='background:blue'><a href='#top'>Seen</a>",
        "<noscript>Seen</noscript>",
    ] {
        assert_eq!(text(html).0, "Seen", "{html}");
    }
}

#[test]
fn layout_becomes_lines_and_links_are_listed() {
    let html = "<h1>Trip</h1>On <b>Fri</b>day,\n  9&nbsp;am<br>bring:<ul><li>boots<li>lunch</ul>\
                <table><tr><td>Cost<td>&euro;5</table><a href='https://x.test/pay'>Pay</a> now";
    let meant = "Trip\n\nOn Friday, 9 am\nbring:\n- boots\n- lunch\nCost €5\nPay now\n\n\
                 Links:\nPay: https://x.test/pay";
    assert_eq!(text(html).0, meant);
}

#[test]
fn formatting_that_changes_the_meaning_is_marked_and_no_other() {
    for (html, meant) in [
        ("Was <s>20</s> 10<sup>50</sup>", "Was ~~20~~ 10^50"),
        ("On<del> Tuesday <strike>at 9</strike> </del>Friday", "On ~~Tuesday at 9~~ Friday"),
        (
            "<i style='text-decoration:line-through'>é</i>9<b style='vertical-align:super'>99",
            "~~é~~9^99",
        ),
        ("10<sup>-3</sup> 101<sub>2</sub>", "10^-3 101_2"),
        (
            "1<sup>st</sup> Acme<sup>®</sup> m<sup>2</sup> H<sub>2</sub>O 1<b>0</b>",
            "1st Acme® m2 H2O 10",
        ),
        ("a<s> </s><s hidden>x</s><s style='text-decoration:none'>b</s>", "a b"),
        (
            "<ol><li>a<ul><li>b</ul><li hidden>x<li>c<li value=7>d<li>e</ol>",
            "1. a\n- b\n2. c\n7. d\n8. e",
        ),
        ("<ol type=a start=2><li>x</ol><ol reversed><li>y</ol>", "b. x\n- y"),
    ] {
        assert_eq!(text(html).0, meant, "{html}");
    }
}

#[test]
fn lines_columns_and_quotes_stay_apart() {
    for (html, meant) in [
        ("<b style='display:block'>Seat 12</b><b style='display:flex'>23 kg</b>", "Seat 12\n23 kg"),
        ("<b style='display:table-cell'>1</b>2<b style='display:inline-block'>3</b>", "1 23"),
        ("<p style='white-space:pre-wrap'>Room 9\n<b>10\nchairs</b>", "Room 9\n10\nchairs"),
        (
            "<table><tr><th></th> <th>Mon<th>Tue<th>Wed<tr><td><td><tr> <td><p>Zoë</p></td> \
             <td><p>&nbsp;</p><td><p>swim<td><tr><td colspan=3>Bo<td>gym</table>End",
            "| Mon | Tue | Wed\nZoë | | swim |\nBo | | | gym\nEnd",
        ),
        ("<table><tr><td><td>One<td><tr><td><td>Two<td></table>", "One\nTwo"),
        (
            "No<blockquote type=cite>Yes<br>at 5<blockquote>Friday?</blockquote></blockquote>Sunday?",
            "No\n\n> Yes\n> at 5\n\n> > Friday?\n\nSunday?",
        ),
        (&format!("{}Deep", "<blockquote>".repeat(200)), "> > > Deep"),
    ] {
        assert_eq!(text(html).0, meant, "{html}");
    }
}

#[test]
fn no_link_goes_without_notice() {
    let html = format!(
        "<a href='https://x.test/in'><img alt=secret></a><a href='https://x.test/{}'>Pay</a> \
         <a href='mailto:a@x.test'>Ann</a> <a href='mailto:b@x.test'>b@x.test</a>",
        "a".repeat(500)
    );
    let meant = format!(
        "Pay Ann b@x.test\n\nLinks:\nPay: https://x.test/{}… (too long to give)\n\
         Ann: mailto:a@x.test\n(picture): https://x.test/in",
        "a".repeat(45)
    );
    assert_eq!(text(&html).0, meant);
    let many: String = (0..60).map(|it| format!("<a href='https://x.test/{it}'>a</a>")).collect();
    assert!(text(&many).0.ends_with("/49\n(more links are left out)"));
}

#[test]
fn endless_nesting_is_cut_and_said_to_be() {
    assert_eq!(text(&format!("Seen{}deep", "<span>".repeat(100_000))), ("Seen".to_owned(), false));
    assert_eq!(text(&format!("<style>{}</style>Seen", "@media all{".repeat(50_000))).0, "Seen");
}

#[test]
fn a_page_that_multiplies_itself_is_cut_short() {
    let styles = format!("<style>{}*{{{}}}</style>x", "*,".repeat(3000), "a:b;".repeat(30_000));
    let attributes: String = (0..2000).map(|number| format!(" a{number}")).collect();
    for page in [styles, format!("<p><b{attributes}></p>{}", "<p>x".repeat(20_000))] {
        let (read, is_whole) = text(&page);
        assert!(!is_whole && read.len() < 1000, "{} bytes", read.len());
    }
}
