use crate::{Options, obj, pictures};
use clap::Parser;

const CLEAN: &str = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\nf 1 2 3 4\n";

#[test]
fn the_command_line_is_as_released() {
    let parse = |line: &str| Options::try_parse_from(line.split(' ')).unwrap();
    let Options { mesh, mask, shaded, size, turn } =
        parse("silhouette mesh.obj mask.png shaded.png --size 1024 --turn -30.5");
    assert_eq!((mesh, mask, shaded), ("mesh.obj".into(), "mask.png".into(), "shaded.png".into()));
    assert_eq!((size, turn), (1024, -30.5));
    let Options { size, turn, .. } = parse("silhouette mesh.obj mask.png shaded.png");
    assert_eq!((size, turn), (512, 0.0));
}

#[test]
fn a_file_as_exporters_write_it_is_the_same_mesh() {
    let want = obj::parse(CLEAN.as_bytes()).unwrap();
    assert_eq!((want.points.len(), want.triangles.len()), (4, 2));
    let exported = "v 0 0 0 1\nmtllib missing file.mtl\no\nv\t2.0  0 -0 0.5 0.5 0.5\ng side\n\
        v 2e0 1 0 # corner\nv 0 +1 0\nvt 0 0\nvn 0 0 1\nusemtl\ns off\nl 1 2\nf -4/1/1 -3//1 \\\n 3/7 -1";
    let utf16 = format!("\u{feff}{exported}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        exported.into(),
        exported.replace('\n', "\r\n").into(),
        exported.replace('\n', "\r").into(),
        format!("\u{feff}{exported}").into(),
        [b"# Mod\xe8le\n", exported.as_bytes()].concat(),
        utf16,
    ];
    for bytes in forms {
        assert_eq!(obj::parse(&bytes).unwrap(), want, "{}", bytes.escape_ascii());
    }
}

#[test]
fn a_backslash_swallows_no_geometry() {
    let lines = ["v 0 0 0", "v 2 0 0", "v 2 1 0", "v 0 1 0", "f 1 2 3", "f 1 3 4"];
    let want = obj::parse(lines.join("\n").as_bytes()).unwrap();
    assert_eq!(want.triangles, [[0, 1, 2], [0, 2, 3]]);
    let own_lines =
        ["# from", "mtllib", "usemtl", "g", "o"].map(|word| format!("\n{word} D:\\parts\\"));
    for ending in own_lines.iter().map(String::as_str).chain([r" # D:\parts\", r" \"]) {
        for newline in ["\n", "\r\n", "\r"] {
            let text =
                lines.map(|line| format!("{line}{ending}\n")).concat().replace('\n', newline);
            assert_eq!(obj::parse(text.as_bytes()).unwrap(), want, "{text}");
        }
    }
}

#[test]
fn a_backslash_continues_a_line() {
    let want = obj::parse(CLEAN.as_bytes()).unwrap();
    for gap in ["\\\n", " \\\r\n\t", " \\ \n", " \\ # more\n", " \\\n# D:\\\n", " \\\n\\\n"] {
        let text = format!("g left right\nl 1 2\n{CLEAN}").replace(' ', gap);
        assert_eq!(obj::parse(text.as_bytes()).unwrap(), want, "{text}");
    }
}

#[test]
fn a_flawed_file_is_refused() {
    for (text, cause) in [
        ("", "it has no faces"),
        ("v 0 0 0\nv 1 0 0\nl 1 2\n", "it has no faces"),
        ("v 0 0 0\nf 1 2 3\n", "face vertex index out of bounds"),
        ("v 0 0 0\nf 0 1 1\n", "face vertex index out of bounds"),
        ("v 0 0 0\nf -2 1 1\n", "face vertex index out of bounds"),
        ("v 0,5 0 0\n", "position parse error"),
    ] {
        assert_eq!(obj::parse(text.as_bytes()).unwrap_err().to_string(), cause, "{text}");
    }
}

#[test]
fn a_concave_face_is_drawn_upright_with_its_notch() {
    // An L, from the corner at which a fan would fill the notch.
    let letter = "v 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nv 0 0 0\nv 2 0 0\nf 1 2 3 4 5 6\n";
    let mesh = obj::parse(letter.as_bytes()).unwrap();
    let mask = |degrees| {
        pictures(&mesh, 4, degrees).unwrap().0.iter().map(|level| level / 255).collect::<Vec<_>>()
    };
    assert_eq!(mask(0.0), [[1, 1, 0, 0], [1, 1, 0, 0], [1; 4], [1; 4]].concat());
    assert_eq!(mask(180.0), [[0, 0, 1, 1], [0, 0, 1, 1], [1; 4], [1; 4]].concat());
}

#[test]
fn the_face_with_the_larger_z_is_in_front() {
    let tilted = "v 0 0 -9\nv 2 0 -5\nv 2 1 -5\nv 0 1 -9\nf -4 -3 -2 -1\n";
    let shaded = |text: &str| pictures(&obj::parse(text.as_bytes()).unwrap(), 8, 0.0).unwrap().1;
    assert_eq!(shaded(&format!("{CLEAN}{tilted}")), shaded(CLEAN));
    assert_ne!(shaded(tilted), shaded(CLEAN));
}
