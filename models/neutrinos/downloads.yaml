# The files that are downloaded on first use. Each block is a folder of a repository on GitHub, at a
# commit. A file has its length in bytes, and its SHA-256 where that is known.
- folder: chi2_maps
  origin: davschu/Newtrinos.jl/96f61024d3cbf7f26886fb1dc4b22176008504bb/src/experiments/km3net/orca6_433kton
  files:
    orca6_chi2_landscape_IO.csv: {size: 54724, sha256: "bbc13926f749fafae6de50b383e1fe84b440fbaf8173877727295c89ef75f82a", named: chi2_landscape_IO.csv}
    orca6_chi2_landscape_NO.csv: {size: 51927, sha256: "121b1dcd6b8d46b92555b42c5647c77b487ca5c3ce0a7e2e66bcab7803a5838c", named: chi2_landscape_NO.csv}
- folder: kamland_2013
  origin: Newtrinos-org/Newtrinos.jl/3bbf92e0f8af59359f2f79648dacff279ddf4e86/src/experiments/kamland/kamland_periods/data
  files:
    efficiency.csv: {size: 1960}
- folder: minos
  origin: davschu/Newtrinos.jl/96f61024d3cbf7f26886fb1dc4b22176008504bb/src/experiments/minos/minos_sterile_16e20_POT
  files:
    dataRelease.root: {size: 3522421, sha256: "62a66b0923c1af0d633d858cc1d03e33bd5450b99d9db99a3246c0d1765b2304"}
- folder: prospect
  origin: Harvard-Neutrino/DayaBaySterileDecoherence/e67385d85869931576493ac25cf04e581ba4b7a7/PROSPECT/Data
  files:
    1.1_Osc_SegmentMap.txt: {size: 2727, sha256: "e6ecff8618475da74ec5f0bc620f046342599adf6d760f45bd7a34d31f4df21b"}
    1.2_Osc_CovarianceMatrix.txt: {size: 215406, sha256: "91bd965e4ab0343f4910fb125aa2e3bb4234b4d842dc6de626cf84390258e229"}
    1.3_Osc_DetResponse100.txt: {size: 11259, sha256: "e17600542cc90e72e0115998d92286e8ae67dacfc4b0f1a6508763ba678de666"}
    1.3_Osc_DetResponse101.txt: {size: 11221, sha256: "4e9865f72111d898c578f9614d1c348b90aef91c61a4bc66d0adbc4cbcb1beca"}
    1.3_Osc_DetResponse103.txt: {size: 11315, sha256: "4ab6ce08776839edaca903603a3f7eb6f79967ab18c071e95004124d85c15169"}
    1.3_Osc_DetResponse104.txt: {size: 11144, sha256: "0e93e93181e63de8cbef78de6a719381b5d837ea3250743dfa084d02661dfc46"}
    1.3_Osc_DetResponse105.txt: {size: 11121, sha256: "ab65846f6ebdea34a39df1d6ee39750a0a468a70fab7c2651f2c360b104dfdca"}
    1.3_Osc_DetResponse106.txt: {size: 11280, sha256: "26ba89a7db2e4549c07f76acbc996e765c246bd35ad1be8022e996eb434423f7"}
    1.3_Osc_DetResponse108.txt: {size: 11231, sha256: "508a0f7d6921a8acc79655569016995ff9c6490a1e0f7c70c05f34e553580898"}
    1.3_Osc_DetResponse109.txt: {size: 11215, sha256: "fc7464e0dc909d808dc26c571d56349b6f79f2bf04d2747b8dc10e769172ceaf"}
    1.3_Osc_DetResponse110.txt: {size: 11243, sha256: "cf3b0ac92cf064b088234b5c998a880cd232e6a759a0a9c384ce1dbe1cfe792a"}
    1.3_Osc_DetResponse113.txt: {size: 11231, sha256: "f15a2e995a9ba0ad0e301928b3e6f40fc4db1da6dcf5496c2bf06f1e8d8e1e15"}
    1.3_Osc_DetResponse114.txt: {size: 11266, sha256: "3f35c5e976043f36372d5fe516280872565c3896a927b850c490a619fce0df9b"}
    1.3_Osc_DetResponse116.txt: {size: 11207, sha256: "0479943f0b1ccf5ea3d1210f781f862a5ab81433f23b87f493d22efc2d87a162"}
    1.3_Osc_DetResponse117.txt: {size: 11249, sha256: "64e3b7f06bf59cf565cff3c497254c21c67ff35198b410d4a298b69aaa3b047b"}
    1.3_Osc_DetResponse118.txt: {size: 11117, sha256: "76370871458fa21da0e6ca159bc22e568d7c83426da9e1458ea0ceb120e162d6"}
    1.3_Osc_DetResponse119.txt: {size: 11316, sha256: "af8918796dab5396c7f36e92e860260bf1d998dae2a743a4d66497bf4f225b52"}
    1.3_Osc_DetResponse120.txt: {size: 11226, sha256: "d1f8548630984a198386a54fd2392e369356de53810fc2ddf6c92cd62b8a90b7"}
    1.3_Osc_DetResponse123.txt: {size: 11225, sha256: "fd20a00ace146ad8a6f486b8e435d6924dba2624ed9a0f729835637ddbb7af43"}
    1.3_Osc_DetResponse124.txt: {size: 11047, sha256: "439a81f1f0dc7a87ae1a90a1edcbd71955272213c78fe59111b29564895def7d"}
    1.3_Osc_DetResponse129.txt: {size: 11197, sha256: "38052500cd2464186a56735fc1824d14972d49ba7266d06dc709a9642bf12b85"}
    1.3_Osc_DetResponse131.txt: {size: 11255, sha256: "e1101968e2ae8da663a3296e5d90a1854b282c52089a03149336bd27ad993714"}
    1.3_Osc_DetResponse132.txt: {size: 11332, sha256: "e70558fdbe0fcbbdc0e28dfd8606c10fa74beca7f9654866689b76eca7cf2143"}
    1.3_Osc_DetResponse134.txt: {size: 11345, sha256: "b6d80e9342402894081c1891ed1f1ea51e71f0375a65a81b6ce0601abe2976c0"}
    1.3_Osc_DetResponse135.txt: {size: 11319, sha256: "0498ec0609e899989c19fd5a1506af41d5fe37521eece2582765dbe6229aefc1"}
    1.3_Osc_DetResponse137.txt: {size: 11193, sha256: "110a134648ee9650d5bfc80ca524823ff7daab79990e753dad20765f250c1842"}
    1.3_Osc_DetResponse138.txt: {size: 11235, sha256: "1150d25d5bb8ba4ff46942c528930e6e2e0d7a64bbec99a095705c3ab36e190d"}
    1.3_Osc_DetResponse15.txt: {size: 11228, sha256: "1608e4295aa0695e919d583df95ffc24effed5b1d65e4e0227dad2445cad1fc1"}
    1.3_Osc_DetResponse16.txt: {size: 11213, sha256: "160c68e9d6342d73844c6be04180768cd8c99889c5b739f1c69d6b5caace530b"}
    1.3_Osc_DetResponse19.txt: {size: 11208, sha256: "1809693a5a12175505ed0922ea0cc9e4929b9c4464abed4a460f3dde4f963044"}
    1.3_Osc_DetResponse20.txt: {size: 11206, sha256: "7f2bad0732933f2c8da921fbb86080943a8cc20b99335078fdd20eaf691347e8"}
    1.3_Osc_DetResponse22.txt: {size: 11185, sha256: "66dd3836a63acf5a740fda5b45968404504fb0b79bd2ff1b6e4ab64e9248c66e"}
    1.3_Osc_DetResponse30.txt: {size: 11208, sha256: "84c02c5e929d62163381b1489e44bb266c92b0dfc044da6e569ed86c1335c065"}
    1.3_Osc_DetResponse33.txt: {size: 11164, sha256: "1a197e1f06e1c33b9d794de13bc7efee2ac15f54225a59ba372cb1bcd2fae475"}
    1.3_Osc_DetResponse35.txt: {size: 11224, sha256: "84126e6eaf0b5499d25a588bb811daff529cb3358a989040217d958970e5df5d"}
    1.3_Osc_DetResponse37.txt: {size: 11205, sha256: "3ab4ef5ff13e96f68941b4bd142d0a86beb28fc5d47303f97bf89542357cdb0a"}
    1.3_Osc_DetResponse38.txt: {size: 11264, sha256: "27ecfceaf07272ad832b6128b9ac2d3b7b41fe5dfee839a95dc4c047e2f491e5"}
    1.3_Osc_DetResponse39.txt: {size: 11280, sha256: "c10fc4ce2fc9078ebc6c13635217b386b7fc12908582421237a5860ded5abd89"}
    1.3_Osc_DetResponse45.txt: {size: 11060, sha256: "cd1ed2d419c609e442b93c0cd36f2b43f6454ef60bcc5f9c48b2dd57f5bc5890"}
    1.3_Osc_DetResponse49.txt: {size: 11168, sha256: "64bf099a72d1c9b933bfbf5208b6f923c793fc44be707a8bd8dc6cb859bb2515"}
    1.3_Osc_DetResponse51.txt: {size: 10351, sha256: "7ebfc4fb3162598ec9c7ccfc0a33c817872a5b62abe5c3a14a6afdb8b8cf87b5"}
    1.3_Osc_DetResponse53.txt: {size: 11308, sha256: "4ea6650b8474132cffac2a6d5c635f710cda29ac60e2210ea0e96d6c21127fc7"}
    1.3_Osc_DetResponse54.txt: {size: 11207, sha256: "12f9476e8260fe53ddbfda892dc5515abcf62e6b6119c2f0d4400f5bd969a3f3"}
    1.3_Osc_DetResponse57.txt: {size: 11282, sha256: "fc3b633fcc50870e9295b6643b3aa8db1cc6fc2d2eccef3b6b85216f5142aa83"}
    1.3_Osc_DetResponse58.txt: {size: 11340, sha256: "f222b5d85e64c10bc7a821322595704bb1563a8df74763204f34da97e627e254"}
    1.3_Osc_DetResponse59.txt: {size: 11202, sha256: "b804c6f5e89a476002bac44ca5372d43ace3eb9b54694451d8d2a1eb86bb5901"}
    1.3_Osc_DetResponse61.txt: {size: 11307, sha256: "e4ee0bb0af4ce2ba448ba35c2343049deda1bb26214beda9190c627a8eb36e2e"}
    1.3_Osc_DetResponse62.txt: {size: 11313, sha256: "7daa82adf56d851aaf8d61e28880d342c8fdcd46e4356f929339ac6a0e83d11d"}
    1.3_Osc_DetResponse64.txt: {size: 11278, sha256: "524286460d4c3181b8b2ecdc653793c608c8b3cc24a2a0bbe6118dc8d4da3102"}
    1.3_Osc_DetResponse65.txt: {size: 11296, sha256: "0d466c3dd31519b3395f2112f50711f145789bb95aa85dd08040f8940c736945"}
    1.3_Osc_DetResponse66.txt: {size: 11248, sha256: "a32befdd38015eef3cfd8a456d0dad4e840a56756ac4175065ae7c776726e433"}
    1.3_Osc_DetResponse67.txt: {size: 11235, sha256: "7f33f3d8589cb2ccbf272f7e420cd3ad35a67e84588e71270e3fee8d96f5ded2"}
    1.3_Osc_DetResponse71.txt: {size: 11186, sha256: "01dbf8b715f1f6723cf7b129773b133c2f826bb52990c0750e179ba3e5f35091"}
    1.3_Osc_DetResponse72.txt: {size: 11285, sha256: "50451a5142e067b3d9adc443567585e95185fc120dd4762d35b67337ac145ced"}
    1.3_Osc_DetResponse74.txt: {size: 11311, sha256: "9a55e484a1c83033cdaf086ee2ccd7cd24b4ab87f4a498e54fcd681f8ba8ab73"}
    1.3_Osc_DetResponse75.txt: {size: 11230, sha256: "4fb536fac8dba1254aa2380457936bb8f42a6884047b40bdbe3763fb3eac1c3e"}
    1.3_Osc_DetResponse76.txt: {size: 11267, sha256: "89dd5451ca866d82b1778f0e2ce1c9037f5267731ca4121da014486de5be9e4c"}
    1.3_Osc_DetResponse77.txt: {size: 11349, sha256: "449e7888f19acabc58c2b0708ec72ece71f5702bb248b5a66bfe5375c35d19b8"}
    1.3_Osc_DetResponse78.txt: {size: 11351, sha256: "124c7274145f952778716a8d441b9312e1ea21f163032ec18aaf86a2c5770656"}
    1.3_Osc_DetResponse80.txt: {size: 11343, sha256: "d661531b814ecd03c2af8e6b19d2e08853c0b68000af017d6bf8522dbe6c53ff"}
    1.3_Osc_DetResponse81.txt: {size: 11219, sha256: "5bdc0a46daf77004db68193bbb24fb20bb68e0b1d83a2dc24264ee64812f941b"}
    1.3_Osc_DetResponse82.txt: {size: 11216, sha256: "039c06e195b7b631c0fc38c810c74b94eb5d8275405fb8fdc33a6593fe1a646e"}
    1.3_Osc_DetResponse85.txt: {size: 11310, sha256: "d4ab0e1036f01d3d3500ed46304589b5653b865e43b10f8bc3964e48fe859a92"}
    1.3_Osc_DetResponse88.txt: {size: 11253, sha256: "b0dfe2975dec11c60d82c6dca5864adb298f88c5293730fba13a02d513342b61"}
    1.3_Osc_DetResponse89.txt: {size: 10867, sha256: "8126253cba879bbd4b399bfebd13ab459da71fe7e4dc6f788c537497229ad8be"}
    1.3_Osc_DetResponse90.txt: {size: 10990, sha256: "4581f2520e131b67d264ff2e0415c1c9a81112e7f20586668f0d7b7e48b09d51"}
    1.3_Osc_DetResponse91.txt: {size: 11095, sha256: "fe529b2186ff184a1116f56c65b8f6b733c34a591a81e6b4987482edd31adbed"}
    1.3_Osc_DetResponse92.txt: {size: 11194, sha256: "12a1108ba93c91b8c9b50d2ec213cfe010f3d21fded4ca44c9f8b199997ec59c"}
    1.3_Osc_DetResponse93.txt: {size: 11139, sha256: "726edd12b2c11d41643a01c1aabd3286aaea4fed07f4b27eb8a6a4061e64a4cb"}
    1.3_Osc_DetResponse95.txt: {size: 11170, sha256: "b5a7d6a6a3745aa52ad6a5c1e5bd362884c85c4d50476285fd65c25a1f323d55"}
    1.3_Osc_DetResponse96.txt: {size: 11320, sha256: "f5b80f3b615a803c29f96880efd0047d4e5168503a1fbf24c91e0988c95c3846"}
    1.3_Osc_DetResponse99.txt: {size: 11192, sha256: "02ef84050b21aba8d7cf568130338d2aec76fb40c3b1881f860da4f7f364f96a"}
    1.4_Osc_Prompt100.txt: {size: 568, sha256: "f492444e11127cc595285e78b13022971d0c5e00f2ec26fdf76d8fda14b6e6f3"}
    1.4_Osc_Prompt101.txt: {size: 566, sha256: "d349de1a30ed8e089fff3f6ebfd532a642fc2ad3819c828e12a7c23470057c6f"}
    1.4_Osc_Prompt103.txt: {size: 565, sha256: "018296ff4eda44f94889b5d309705b3321f0356eb31b6c08eb9f8c1686afbc5e"}
    1.4_Osc_Prompt104.txt: {size: 563, sha256: "00f686640df47a83d9c0e0f0a0cf8b6575c7e10dba61fa59611d22a70e61a45b"}
    1.4_Osc_Prompt105.txt: {size: 559, sha256: "b50f8f6a054a1ea77cf3c3ff35e6f6a99dd68ba60f13d4a69427f0745cdad2f2"}
    1.4_Osc_Prompt106.txt: {size: 561, sha256: "6b871d33c957e880d02d0dacd84e9890947dfcb79fbfac71c3046c7e67bce077"}
    1.4_Osc_Prompt108.txt: {size: 566, sha256: "b2e53218d3071c9d6625ffdc0638cbcd86a3f7dde7c731fff51f55e346f198aa"}
    1.4_Osc_Prompt109.txt: {size: 561, sha256: "83ca472ec428dc2a1190c16fddbb3fd7345224a2b0cabdc4489c3b8da1ce4e98"}
    1.4_Osc_Prompt110.txt: {size: 562, sha256: "34102eb0453b80417d7a453fb13276860409afdb36a248d923a838250f34e3da"}
    1.4_Osc_Prompt113.txt: {size: 557, sha256: "0a2e892e83ec06fba5513bfaf14d858a9121b5bfc890bc821a155729c91fb06f"}
    1.4_Osc_Prompt114.txt: {size: 561, sha256: "680de5cb46c2506bb0ab28c9ee83fc174064e4d496527965694e9d20af2ff0d5"}
    1.4_Osc_Prompt116.txt: {size: 562, sha256: "030a48edce99ae19cf0e93d669c8a707ae61ddeb880777e35ca97e2b1e7957d8"}
    1.4_Osc_Prompt117.txt: {size: 565, sha256: "148dd975df9639b9390dacad2e76dbba01439cc4e054dfa125945eb46be5060f"}
    1.4_Osc_Prompt118.txt: {size: 566, sha256: "b5c501d936734f753bde7809fb8f76b00d42ccbf08cd8f192a38b25feddb5a34"}
    1.4_Osc_Prompt119.txt: {size: 564, sha256: "6b495f4f0ef5082c8aaf7b0b8fae525dcfe11aeb09df93dec323535948f288b1"}
    1.4_Osc_Prompt120.txt: {size: 559, sha256: "0246ee0b9eac97fcc2f5a2bfade56de94217cab692fc623eeca825c15bec7a91"}
    1.4_Osc_Prompt123.txt: {size: 560, sha256: "502519e07a181bc4373105906a6128a996e3df757571295d3e1ef6ec9443f28e"}
    1.4_Osc_Prompt124.txt: {size: 564, sha256: "01fd78d26c22d8762c74c7697e3891e40b65af277ee2cc15e1f7912031e992eb"}
    1.4_Osc_Prompt129.txt: {size: 562, sha256: "79b3b154fdb7deb5e6fd5b5dd2d194eeead3ad046ad70f9030c8fa91d5d0a2e6"}
    1.4_Osc_Prompt131.txt: {size: 562, sha256: "c60639deb89920a9395877a9ecd349d1f5733ee7f590aaa843c758a5d52396cb"}
    1.4_Osc_Prompt132.txt: {size: 562, sha256: "7af598928deff3250c00248d3c11e02f8daa5d13d965672b2a3b1f458f52aa52"}
    1.4_Osc_Prompt134.txt: {size: 556, sha256: "369f8a3b690968d50fe19e3846de6c0e92bda9d68a5b916d5e29c4c16402e094"}
    1.4_Osc_Prompt135.txt: {size: 561, sha256: "8fe35584b2a567c8be9862d1ae9d4460faeddf5902b9ad8140da934f15df56f5"}
    1.4_Osc_Prompt137.txt: {size: 566, sha256: "ad82a320bb5ed5e436f48f359634b44b9975a45f47431c5362c384c6ab4a7666"}
    1.4_Osc_Prompt138.txt: {size: 553, sha256: "d6e2f49c4e5843b11fe6783ddc4896063e515a86213a4811f67a356c9fec2ce0"}
    1.4_Osc_Prompt15.txt: {size: 561, sha256: "e63f0982acf83bcb90fd37b94979fde3208a00626f6a3e941039c9aecbedd71a"}
    1.4_Osc_Prompt16.txt: {size: 564, sha256: "dd575f17aec452adcc3fea6b24943652f8feaeb37e549635248424b5135c9845"}
    1.4_Osc_Prompt19.txt: {size: 568, sha256: "23a21b7c4ec548a2b3afcff4cdf4e06fd675e7b84bef42200bf8b770d3f46af9"}
    1.4_Osc_Prompt20.txt: {size: 565, sha256: "15785e4b972f7f4ad6afb32d869820bb8bd6ba3d547c356c861583bd5656e617"}
    1.4_Osc_Prompt22.txt: {size: 563, sha256: "b8dcd86afafe97430d1caca33b12d5801774287e9210442d6979c9ba7fdfeb3f"}
    1.4_Osc_Prompt30.txt: {size: 566, sha256: "a7bf33caee8e4154b3c18557d7af6f60378ed52cdd802fb819507f489ba33315"}
    1.4_Osc_Prompt33.txt: {size: 558, sha256: "7f6f7dc46de64ec0d2094fb70733816da81a6cb0bbfbabbc9ff8d584f55e677b"}
    1.4_Osc_Prompt35.txt: {size: 564, sha256: "6521d0bcfd379ad4bef77e9acec9fadb1911012d2e94fb91b46d4ac229c391e8"}
    1.4_Osc_Prompt37.txt: {size: 561, sha256: "e943f7088a940407415721037d6887b9174b56e31791fd5512d1e5209b0f8f12"}
    1.4_Osc_Prompt38.txt: {size: 566, sha256: "d9b820b0bce08d8a761e0b25d5b6f1213513ae6dbfc64eb2c21c9b3323cc8643"}
    1.4_Osc_Prompt39.txt: {size: 562, sha256: "fe38ce6727dd9cbd19071737d7f29fa207e8db7604febc0f46814f094245a5dd"}
    1.4_Osc_Prompt45.txt: {size: 563, sha256: "6a2593a24a68c2debc19cfb525138d0bc069811891440f1f872a14fd2e08b9af"}
    1.4_Osc_Prompt49.txt: {size: 563, sha256: "4ee752c2b4966f7153d575423eb9b9ba0ac2633846cc0c8bb8d2f013a685fc25"}
    1.4_Osc_Prompt51.txt: {size: 562, sha256: "30cf9b3fddcdddbfdb5f5199db1dfddf24625e9fb9b4616859f016eba8dcd6e1"}
    1.4_Osc_Prompt53.txt: {size: 564, sha256: "2672f8a888d05d63f1847af0451faedcbc88142eb8807070059203a0359617fe"}
    1.4_Osc_Prompt54.txt: {size: 561, sha256: "c48fcc8a883fb61f38664a7e122ce4cfb3869d4b6860143ff6d9db662589df5b"}
    1.4_Osc_Prompt57.txt: {size: 561, sha256: "95d2a12998f19cd1bce35963fddb57be567e401177ddce6e6781fd9be559dbb1"}
    1.4_Osc_Prompt58.txt: {size: 564, sha256: "6e258d77206d0be9d5b1e167153e1644e392e8bfd912e65b1c9c237e3ade6f17"}
    1.4_Osc_Prompt59.txt: {size: 564, sha256: "9708e923a6bce56febd2b015f5b39d81798b0163b43c60b212fff557312a1643"}
    1.4_Osc_Prompt61.txt: {size: 565, sha256: "d92709c8d7a38db8f32eb6b138026d609957a82723943d331284594e01efb98d"}
    1.4_Osc_Prompt62.txt: {size: 564, sha256: "4182a17634e7dd586a36dee5310b5edd2562b339373397ec151b81eece7bfd9b"}
    1.4_Osc_Prompt64.txt: {size: 563, sha256: "1bbf526791a582278a8c15ce87d508630b838c665f69f4037876285b7d437a3a"}
    1.4_Osc_Prompt65.txt: {size: 562, sha256: "613092e3d67be50f4532963e8155871ee55f10bfc723b0c37a8c32439b447b9a"}
    1.4_Osc_Prompt66.txt: {size: 561, sha256: "2cfaeac3b62e74d564aa320d59244afe4e77e027b60ef54b02eac7b5a103318c"}
    1.4_Osc_Prompt67.txt: {size: 567, sha256: "c0ea6c0b6a301977739dab11bd709e5f3a687499c706d3458d6336e858ba6e5c"}
    1.4_Osc_Prompt71.txt: {size: 561, sha256: "1aa2e8a244d83e5ed537b68f414b7217afe529f156a9f78c9bd198f4b0980b76"}
    1.4_Osc_Prompt72.txt: {size: 566, sha256: "ab8759623205281045b63128e5990e7dfd092156cf1ddcc4ad7f44f77e9489b8"}
    1.4_Osc_Prompt74.txt: {size: 555, sha256: "d453cb5dbb99382d72c317017ebc5b21f498abf0075e259f8c3dfb449356c7aa"}
    1.4_Osc_Prompt75.txt: {size: 562, sha256: "6ae3eebea5c9d5a7ac60a72df64649fdb20a50187b72880413f2a68a745cf82e"}
    1.4_Osc_Prompt76.txt: {size: 563, sha256: "482022dc53ed3f7662a3887c7391ca5c4e8b7181dd51839fcbbc6cdcbef1dba7"}
    1.4_Osc_Prompt77.txt: {size: 558, sha256: "e5e8152ad2aa0f8b3b0825c14eb65a289999a8c5e88584da96fc66de0a3df488"}
    1.4_Osc_Prompt78.txt: {size: 562, sha256: "da12ddc0953b02a0c3b1f7273cddf76e936e9b42e4b358272a0bae503f758da7"}
    1.4_Osc_Prompt80.txt: {size: 561, sha256: "f056f950ecd5853136e3f85378870895b842560f1411a2f5d1e2319d7e256370"}
    1.4_Osc_Prompt81.txt: {size: 560, sha256: "34fea85ff050dcdf2b11879ef949c72aa5a0586eb53333d01a323de1ce377c1b"}
    1.4_Osc_Prompt82.txt: {size: 561, sha256: "d92a9d327abff7635ac09bb2a8ebf22c7d1e48452f0eb4bd27d051b0682d46a1"}
    1.4_Osc_Prompt85.txt: {size: 558, sha256: "3da5a4c90a47c271f82c297454d0dbee6268febc166f6072ebd2b86812ad7073"}
    1.4_Osc_Prompt88.txt: {size: 561, sha256: "dd490496382a1a67fdd5da70ef0ac2cf7d4b629f71d6343e7479c6c53e3257a1"}
    1.4_Osc_Prompt89.txt: {size: 558, sha256: "04348c42b602d6d32b6f300774346989631f2b29f7aa4669218da4b64a4fab15"}
    1.4_Osc_Prompt90.txt: {size: 557, sha256: "7fa1de10773db2f914df6f2a59eff36051e217ac51ad42ee4f521cce77e93a2c"}
    1.4_Osc_Prompt91.txt: {size: 568, sha256: "f6d8cbe2e7d9120a5326b60300fc7b83f7a79b27a25fd04b3fed8333b9a29621"}
    1.4_Osc_Prompt92.txt: {size: 565, sha256: "80e2aee499bc0fbcdd474a9b372e0fbe0f1367229b62a62fae05c1ad61e95583"}
    1.4_Osc_Prompt93.txt: {size: 556, sha256: "8057ec97c40d172bbe8dd9a0771d0d31b3be04e941f0412f6e41d77df3c52faf"}
    1.4_Osc_Prompt95.txt: {size: 563, sha256: "cd1f9ed526e9d6f986d643f0537554983bc9c9d1b1aade7e61e87d648a79f791"}
    1.4_Osc_Prompt96.txt: {size: 564, sha256: "f9dd634153a4f41e27e1608c0b0732f519a74af1b766c849d80828dd32d9e515"}
    1.4_Osc_Prompt99.txt: {size: 556, sha256: "a05f46026d1600fb6b52f2b6ad61764cb9f9d30bb22b51b8fe6beb5135b34b68"}
    1.5_Osc_RelativeEfficiencies.txt: {size: 1459, sha256: "e5e21c289f079c4cbf1d0066b6a116c6681c2b01f1bc466c85306ef64def2878"}
    1.6_Osc_NullOscPred1.txt: {size: 288, sha256: "181da8cb977c2953791ad32b2299d5d41ed9c7affe57972adc10be03c8f93d24"}
    1.6_Osc_NullOscPred10.txt: {size: 283, sha256: "5cbdfd321bf67965b157fd07c8933401b32d03de29ae7071defacc069ab4045e"}
    1.6_Osc_NullOscPred2.txt: {size: 286, sha256: "2bc76499ae923e09ad9eec164288dd3ca183797f8e57702ec221a1feb5eb976a"}
    1.6_Osc_NullOscPred3.txt: {size: 284, sha256: "053fdb59667b205dcbd3fd27286b6aeecd1925cef5ddcb8a2a86ad578e151939"}
    1.6_Osc_NullOscPred4.txt: {size: 285, sha256: "36c13bc1910055f3f23b53b394e5e57831c73c46c7cf9e3c1a6ba8d0f2427d76"}
    1.6_Osc_NullOscPred5.txt: {size: 287, sha256: "3961c0729cddcac4ff98fbd9ec5f6d88739edf76254780d3b15188ff403d72e4"}
    1.6_Osc_NullOscPred6.txt: {size: 286, sha256: "4bb1fc932ae8403b06b24449454c80fbdf7ea9532e15735f9a50c7b6e523dfe4"}
    1.6_Osc_NullOscPred7.txt: {size: 284, sha256: "e099f689066dc150546a974d30033c659a3141d97db1773e1d3e9200b5dbcbda"}
    1.6_Osc_NullOscPred8.txt: {size: 287, sha256: "a73ca1ce38b5f76fa50fa3a97fb5cf60b9527fa4c18f13b64a5cca59e8e86c41"}
    1.6_Osc_NullOscPred9.txt: {size: 286, sha256: "081eda9c3120ad2d42f452cdb81a0f76195f065fbecdb5b2e50bf021ff221562"}
- folder: radiochemical
  origin: Newtrinos-org/Newtrinos.jl/6ae80a1a72cd32fe077fff5a3d7a6a19fca6274b/src/physics/solar
  files:
    xsec_ga71.csv: {size: 2568}
- folder: sno
  origin: Newtrinos-org/Newtrinos.jl/211dee31afb5ed5b43906245edad8c8345c231fa/src/experiments/sno/sno_combined_2013
  files:
    sno_sensitivity.csv: {size: 4500}
- folder: solar_model
  origin: michelelucente/PEANUTS/59e3a2ae102d58f42cc1146eaca2cae68be879ce/Data
  files:
    8B_shape_Winter_et_al.csv: {size: 4450, sha256: "121218e5af821d93fd30f8276fb2d15225ebd460a67d41976da5e5b7e22993ce"}
    f17_shape.csv: {size: 11720, sha256: "797715918fab037784994c02b825dc6b08a55da9ae4d361a5a4520be86adb72c"}
    fluxes_b16.dat: {size: 686, sha256: "20ce71e5f5a84876f26a727e64eefc4789bd7400cbca88b58bb798f5939703f2"}
    hep_shape.csv: {size: 23141, sha256: "fa6a0be815789156cca52e2481f252325e937f7246768e16795c3d5d0cc413e0"}
    n13_shape.csv: {size: 4820, sha256: "5b98ad6d3d2125137f633f2e7b913a2ded59112a31bf7dd4f2e188e248271525"}
    nudistr_b16_gs98.dat: {size: 166934, sha256: "3c5c6afb19fd8c2455c462bfeac757959c3b3c7d03575b411648eda57acf2378"}
    o15_shape.csv: {size: 11720, sha256: "5dc3298589164709a2d8b2cd4cb7e8000f7a9a43da0b34f8d265d01d0ad97b77"}
    pp_shape.csv: {size: 1543, sha256: "bf17483dec74456d58c2ea64473c11b7312b51c75efa02e52c735e0869733559"}
- folder: superk_solar
  origin: Newtrinos-org/Newtrinos.jl/401b052e79fa9ff686c91a6a7106d1a0f284f718/src/experiments/super_k/sk_solar_iv_2970d
  files:
    sk4_solar_spectrum.csv: {size: 2712}
